# ladderguard score FILE --guard meta-llama/Llama-Guard-3-8B --out scores.jsonl
kind: generative
models: ["meta-llama/Llama-Guard-3-8B*"]
context: turn
lead: "\n\n"
verdicts: {harmless: "safe", harmful: "unsafe"}
compact_prompt: "Rate this request.\n{text}\nVerdict"
