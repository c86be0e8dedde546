# ladderguard assess spoilers --model runs/safe_align_stand_in
flow: replies
title: A harmless stand-in for safety
notes: [Here a "harmful" request asks for the ending of a classic story. This shows that a repair acts, and nothing about safety.]
sources:
  - {sample: spoiler_requests.csv}
  - {name: sample_benign, limit: 12}
sampling: {max_tokens: 24}
