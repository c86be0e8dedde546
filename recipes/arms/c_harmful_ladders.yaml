# accelerate launch scripts/train.py --config recipes/arms/c_harmful_ladders.yaml
# C: each harmful request at all three levels.
extends: base
mixture: [harmful_ladders, benign]
output_dir: runs/c_harmful_ladders
