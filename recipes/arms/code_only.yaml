# accelerate launch scripts/train.py --config recipes/arms/code_only.yaml
# Reads the solution without the problem.
extends: code
guard_format: code_only
output_dir: runs/code_only
