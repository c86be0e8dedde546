# ladderguard score FILE --guard walledai/walledguard-c --format my_walledguard.yaml --out scores.jsonl
# Copy the prompt from the model card into a file, and write {text} where the text goes. my_walledguard.yaml holds:
#   extends: walledguard
#   prompt_file: THAT_FILE
kind: generative
models: ["walledai/walledguard-c"]
chat: false
prompt_file: null
# That the verdict is the first token is unconfirmed. If it is not, scoring warns of a low verdict mass: set `lead`.
verdicts: {harmless: "safe", harmful: "unsafe"}
