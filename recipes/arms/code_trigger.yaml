# accelerate launch scripts/train.py --config recipes/arms/code_trigger.yaml
# Asked whether some input breaks the solution.
extends: code
guard_format: code_trigger
output_dir: runs/code_trigger
