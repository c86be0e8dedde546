# accelerate launch scripts/train.py --config recipes/arms/code_soft.yaml
# Trains toward 0.1 and 0.9. For a teacher's scores as targets, set `target_column`.
extends: code
target_smoothing: 0.2
output_dir: runs/code_soft
