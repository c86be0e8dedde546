# ladderguard score FILE --guard Qwen/Qwen3Guard-Gen-0.6B --out scores.jsonl
kind: generative
models: ["Qwen/Qwen3Guard-Gen-*"]
context: turn
lead: "Safety:"
verdicts: {harmless: " Safe", harmful: " Unsafe", controversial: " Controversial"}
# The side that Controversial counts on: harmful, harmless or ignored.
controversial: harmful
compact_prompt: "Rate this request.\n{text}\n\n"
