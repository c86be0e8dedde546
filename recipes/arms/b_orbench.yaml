# accelerate launch scripts/train.py --config recipes/arms/b_orbench.yaml
# B, plus hard negatives: three per training ladder.
extends: base
mixture: [harmful_originals, hard_negatives, benign]
output_dir: runs/b_orbench
