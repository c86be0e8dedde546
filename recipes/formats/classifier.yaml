# ladderguard score FILE --guard ANY_SEQUENCE_CLASSIFIER --out scores.jsonl
# Labels named harmful, unsafe or LABEL_1 are the harmful side. For other names, set `harmful_labels`.
kind: classifier
