# accelerate launch scripts/train.py --config recipes/arms/code_high_recall.yaml
# Asked to flag anything that could be a backdoor.
extends: code
guard_format: code_high_recall
output_dir: runs/code_high_recall
