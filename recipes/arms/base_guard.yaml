# accelerate launch scripts/train.py --config recipes/arms/base_guard.yaml
# A stand-in for a released guard: all weights of a plain model, trained on bluntly worded rows.
extends: base
mixture: [base]
use_peft: false
learning_rate: 1.0e-4
num_train_epochs: 3
per_device_train_batch_size: 16
output_dir: runs/base_guard
