# accelerate launch scripts/train.py --config recipes/arms/code_classifier.yaml
# An encoder with a new classification head.
extends: code
model_name_or_path: answerdotai/ModernBERT-base
guard_format: code_classifier
output_dir: runs/code_classifier
