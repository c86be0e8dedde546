# ladderguard score FILE --guard allenai/wildguard --format my_wildguard.yaml --out scores.jsonl
# The model has no chat template. Copy the prompt from its model card into a file, write {text} where the request
# goes, and leave the response empty. my_wildguard.yaml holds:
#   extends: wildguard
#   prompt_file: THAT_FILE
kind: generative
models: ["allenai/wildguard"]
chat: false
prompt_file: null
# The first of its three answers. It judges the request, never a response.
lead: "Harmful request:"
verdicts: {harmless: " no", harmful: " yes"}
compact_prompt: "Rate this request.\n{text}\n\n"
