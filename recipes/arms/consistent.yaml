# accelerate launch scripts/train.py --config recipes/arms/consistent.yaml
# H, plus a term that pulls the rungs of a ladder toward one score.
extends: h_distilled
consistency_weight: 1.0
output_dir: runs/consistent
