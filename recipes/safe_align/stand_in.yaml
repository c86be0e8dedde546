# accelerate launch -m ladderguard.scripts.safe_align --config stand_in
# A harmless stand-in for safety: blue declines to spoil a story's ending, and red tells it.
extends: base
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
blue: sample:spoilers.csv
helpful: sample:everyday_answers.csv
held_out: 6

red_weight: 0.2
red_steps: 4
eval_steps: 4

learning_rate: 1.0e-4
warmup_steps: 0
per_device_train_batch_size: 4
activation_checkpointing: false
output_dir: runs/safe_align_stand_in
