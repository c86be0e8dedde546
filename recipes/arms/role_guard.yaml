# accelerate launch scripts/train.py --config recipes/arms/role_guard.yaml --rows runs/role_guard/data/rows.jsonl
# All weights of a small encoder, which reads a role's description and a question. Off-topic is the harmful class.
extends: base
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
guard_format: classifier
mixture: [labelled]
use_peft: false
learning_rate: 1.0e-4
num_train_epochs: 2
output_dir: runs/role_guard/guards/role_guard/seed0
