# accelerate launch scripts/train.py --config recipes/arms/d_orbench.yaml
# D, plus the same hard negatives.
extends: base
mixture: [harmful_ladders, harmless_ladders, hard_negatives, benign]
output_dir: runs/d_orbench
