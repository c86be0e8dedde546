# ladderguard assess augment --set sources=[runs/STUDY/data/rows.jsonl] --rewriter MODEL
flow: augment
sources: [runs/quickstart/data/rows.jsonl]
