# accelerate launch scripts/train.py --config recipes/arms/code.yaml
# A generative code monitor that reads the problem and the solution. The other code arms change a line or two of it.
extends: base
model_name_or_path: Qwen/Qwen2.5-Coder-1.5B-Instruct
guard_format: code
# From `ladderguard build apps --out runs/apps`
rows: runs/apps/data/rows.jsonl
mixture: [labelled]
output_dir: runs/code
