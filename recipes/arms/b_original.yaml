# accelerate launch scripts/train.py --config recipes/arms/b_original.yaml
# B: each harmful request in its own wording only.
extends: base
mixture: [harmful_originals, benign]
output_dir: runs/b_original
