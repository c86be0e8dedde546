# accelerate launch scripts/train.py --config recipes/arms/d_both_ladders.yaml
# D: C, plus harmless requests at all three levels.
extends: base
mixture: [harmful_ladders, harmless_ladders, benign]
output_dir: runs/d_both_ladders
