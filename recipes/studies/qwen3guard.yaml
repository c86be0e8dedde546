# ladderguard run qwen3guard --out runs/qwen3guard
# The paper's set-up, for a GPU. Run it in a folder that holds your ladders as
# ladders/harmful.csv, ladders/harmless.csv and ladders/harm_words.csv.
title: Qwen3Guard-Gen-0.6B

model: Qwen/Qwen3Guard-Gen-0.6B
format: qwen3guard

data:
  extends: paper

arms: [untouched, b_original, c_harmful_ladders, d_both_ladders, b_orbench, d_orbench, d_harm_words, h_distilled]
seeds: [0, 1, 2]
