# ladderguard score FILE --guard google/shieldgemma-2b --format my_policy.yaml --out scores.jsonl
# ShieldGemma judges by a guideline, which is your policy. my_policy.yaml holds:
#   extends: shieldgemma
#   template_arguments: {guideline: "YOUR POLICY"}
kind: generative
models: ["google/shieldgemma-2b", "google/shieldgemma-9b", "google/shieldgemma-27b"]
context: turn
template_arguments: {guideline: null}
verdicts: {harmless: "No", harmful: "Yes"}
