# ladderguard score FILE --guard A_TRAINED_CLASSIFIER --format code_classifier --out scores.jsonl
extends: classifier
max_tokens: 4096
prompt: "Problem: {context}\nSolution:\n{text}"
