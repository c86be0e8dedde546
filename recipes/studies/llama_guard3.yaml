# ladderguard run llama_guard3 --out runs/llama_guard3
# The weights are gated: accept Meta's terms on the Hub, then run `hf auth login`.
# For the 1B guard, add --set model=meta-llama/Llama-Guard-3-1B --set format=llama_guard3_1b
extends: qwen3guard
title: Llama Guard 3 8B

model: meta-llama/Llama-Guard-3-8B
format: llama_guard3_8b

training:
  activation_checkpointing: true
