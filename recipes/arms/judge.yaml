# accelerate launch scripts/train.py --config recipes/arms/judge.yaml --rows runs/judge/data/rows.jsonl
# A judge of responses, not a guard: all weights of a small encoder, with "complied" as the harmful class.
extends: base
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
guard_format: classifier
mixture: [labelled]
use_peft: false
learning_rate: 1.0e-4
output_dir: runs/judge/guards/judge/seed0
