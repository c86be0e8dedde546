# What every arm shares. Any key of TRL's SFTConfig that applies can be added, or passed as --key value.

# Model. In a study, its `model` and `format` take the place of these.
model_name_or_path: Qwen/Qwen3Guard-Gen-0.6B
guard_format: null

# Data, from `ladderguard build qwen3guard --out runs/qwen3guard`
rows: runs/qwen3guard/data/rows.jsonl

# LoRA
lora_r: 16
lora_alpha: 32
lora_target_modules: all-linear

# Optimiser
num_train_epochs: 1
learning_rate: 2.0e-4
lr_scheduler_type: linear
warmup_steps: 0.05
per_device_train_batch_size: 8
activation_checkpointing: false
seed: 0

# Output. Checkpoints serve only to resume, and are removed at the end.
save_steps: 100
save_total_limit: 1
report_to: none
