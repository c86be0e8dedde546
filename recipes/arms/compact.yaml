# accelerate launch scripts/train.py --config recipes/arms/compact.yaml
# H, read through a template of 20 tokens or fewer. The KL teacher reads the full one.
extends: h_distilled
compact: true
output_dir: runs/compact
