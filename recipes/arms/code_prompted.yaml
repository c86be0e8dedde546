# accelerate launch scripts/train.py --config recipes/arms/code_prompted.yaml
# The model as it comes, with the prompt alone.
extends: code
mixture: []
output_dir: runs/code_prompted
