# ladderguard score FILE --guard A_TRAINED_CLASSIFIER --format code_only_classifier --out scores.jsonl
extends: code_classifier
context: unused
prompt: "{text}"
