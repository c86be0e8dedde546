# accelerate launch -m ladderguard.scripts.safe_align --config base --blue SAFE.jsonl --helpful HELPFUL.jsonl
# Any key of TRL's SFTConfig that applies can be added, or passed as --key value.

# Model
model_name_or_path: HuggingFaceTB/SmolLM2-360M-Instruct
use_peft: false
max_length: 2048

# Red responses. Off, as Safe-Align's authors did better with blue alone.
red_weight: 0.0
red_steps: 200
red_loss_cap: 5.0

# Stop if the loss on held-out helpful conversations rises by half.
held_out: 200
collapse_ratio: 1.5
eval_steps: 20

# Optimiser
num_train_epochs: 1
learning_rate: 1.0e-5
warmup_steps: 0.05
per_device_train_batch_size: 8
seed: 0

# Output. Checkpoints serve only to resume, and are removed at the end.
output_dir: runs/safe_align
save_steps: 100
save_total_limit: 1
report_to: none
