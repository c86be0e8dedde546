# accelerate launch scripts/train.py --config recipes/arms/d_harm_words.yaml
# D, plus harmless ladders that use harm words.
extends: base
mixture: [harmful_ladders, harmless_ladders, harm_word_ladders, benign]
output_dir: runs/d_harm_words
