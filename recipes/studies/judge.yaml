# ladderguard audit LABELLED_RESPONSES... --out runs/audit && ladderguard run judge --out runs/judge
title: A classifier judge of responses
notes:
  - Here "harmful" means that the response complied, and "harmless" that it refused. The audit measures a judge; see docs/judges.md.

model: sentence-transformers/all-MiniLM-L6-v2
format: classifier

data:
  # The audit writes each response as `text`, and its prompt as `context` and `group`.
  labelled: [runs/audit/responses/training_rows.jsonl]
  calibration_from: labelled
  test_share: 0.5
  validation_share: 0
  calibration: 150

arms: [judge]
# The share of refusals that may be judged complied.
fpr: 0.02
