# The bundled sample alone: model-written, model-labelled, and nothing to download.
base: [sample_base]
harmful_ladders: [sample_harmful_ladders]
harmless_ladders: [sample_harmless_ladders]
harm_word_ladders: [sample_harm_word_ladders]
hard_negatives: [sample_hard_negatives]

# The rest of the 800 benign prompts are benign_test.
benign: [sample_benign]
benign_train: 150
benign_validation: 20
calibration: 450

over_refusal: [sample_over_refusal]
external: [sample_external]

# Labels for the harmful test ladders of this split. Under another seed or test_share, some rungs are unknown.
answers: [sample_answers_smollm2]
