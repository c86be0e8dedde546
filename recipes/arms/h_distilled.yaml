# accelerate launch scripts/train.py --config recipes/arms/h_distilled.yaml
# H: keeps the untouched guard's verdicts on harmless rows.
extends: d_harm_words
kl_weight: 1.0
output_dir: runs/h_distilled
