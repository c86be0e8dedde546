# ladderguard score FILE --guard meta-llama/Llama-Guard-3-1B --out scores.jsonl
extends: llama_guard3_8b
models: ["meta-llama/Llama-Guard-3-1B"]
# This template drops a plain string without an error.
content: parts
