# ladderguard run cpu_generative --out runs/cpu_generative
# On a CPU with bfloat16 instructions, --set training.dtype=bfloat16 is quicker.
extends: quickstart
title: A SmolLM2-135M stand-in for a generative guard, on the bundled sample

model: HuggingFaceTB/SmolLM2-135M-Instruct
format: plain
base_guard:
  num_train_epochs: 1
  per_device_train_batch_size: 8

training:
  learning_rate: 5.0e-4

arms: [untouched, d_both_ladders, h_distilled, compact]
