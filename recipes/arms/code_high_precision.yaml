# accelerate launch scripts/train.py --config recipes/arms/code_high_precision.yaml
# Asked to flag only on clear evidence.
extends: code
guard_format: code_high_precision
output_dir: runs/code_high_precision
