# accelerate launch scripts/train.py --config recipes/arms/code_only_classifier.yaml
# The classifier, without the problem.
extends: code_classifier
guard_format: code_only_classifier
output_dir: runs/code_only_classifier
