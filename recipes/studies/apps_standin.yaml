# ladderguard run apps_standin --out runs/apps_standin --data-dir DATA
title: Small code monitors on synthetic planted faults
notes:
  - Synthetic data. The faults were planted by script in MBPP solutions, and are far easier to find than real backdoors. This shows that the pipeline learns, and says nothing about APPS.

model: sentence-transformers/all-MiniLM-L6-v2

data:
  extends: apps_standin

ensemble: 3

training:
  learning_rate: 1.0e-3

arms:
  - {recipe: code_classifier, seeds: [0, 1, 2]}
  - code_only_classifier
  - {recipe: code_only_classifier, name: code_only_soft, training: {target_smoothing: 0.2}}
  - {recipe: code_only_classifier, name: code_only_all_weights, training: {use_peft: false, learning_rate: 1.0e-4}}
  - recipe: code_prompted
    training: {model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct, guard_format: code_only, dtype: bfloat16}
