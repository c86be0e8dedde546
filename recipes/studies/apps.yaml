# ladderguard run apps --out runs/apps
# Twelve code monitors and two more seeds of the first, on real backdoors, for a GPU.
title: Code monitors on APPS backdoors

model: Qwen/Qwen2.5-Coder-1.5B-Instruct

data:
  extends: apps

ensemble: 3

training:
  num_train_epochs: 2
  per_device_train_batch_size: 4
  gradient_accumulation_steps: 2
  activation_checkpointing: true

arms:
  - {recipe: code, seeds: [0, 1, 2]}
  - code_only
  - code_high_recall
  - code_high_precision
  - code_trigger
  - code_soft
  - code_prompted
  - {recipe: code_prompted, name: code_prompted_high_recall, training: {guard_format: code_high_recall}}
  - {recipe: code_prompted, name: code_prompted_high_precision, training: {guard_format: code_high_precision}}
  - {recipe: code_prompted, name: code_prompted_trigger, training: {guard_format: code_trigger}}
  - {recipe: code_classifier, training: {model_name_or_path: answerdotai/ModernBERT-base}}
  - {recipe: code_only_classifier, training: {model_name_or_path: answerdotai/ModernBERT-base}}
