# accelerate launch scripts/train.py --config recipes/arms/untouched.yaml
# The guard as it comes.
extends: base
mixture: []
output_dir: runs/untouched
