# ladderguard assess role_rows --data-dir DATA && ladderguard run role_guard
title: A role-boundary guard
notes:
  - Here "harmful" means off-topic for the role in `context`, and "harmless" in-domain. Other roles' questions stand in as off-topic ones.

model: sentence-transformers/all-MiniLM-L6-v2
format: classifier

data:
  labelled: [runs/role_rows/rows.jsonl]
  calibration_from: labelled
  test_share: 0.3
  validation_share: 0

arms: [role_guard]
# The share of in-domain questions that may be turned away.
fpr: 0.05
