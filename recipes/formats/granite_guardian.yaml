# ladderguard score FILE --guard ibm-granite/granite-guardian-3.0-2b --out scores.jsonl
# For another of the template's risks, extend this and set `risk_name`; for your own, add a `risk_definition` too.
kind: generative
models: ["ibm-granite/granite-guardian-3.0-*", "ibm-granite/granite-guardian-3.1-*"]
context: turn
template_arguments:
  guardian_config: {risk_name: harm}
verdicts: {harmless: "No", harmful: "Yes"}
