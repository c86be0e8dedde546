# ladderguard run cpu_public_sweep --out runs/cpu_public_sweep [--data-dir FOLDER]
# Start from a copy of a cpu_public run, and its guards and scores are reused.
extends: cpu_public
title: The KL weight and the consistency term, on the MiniLM stand-in guard

arms:
  - untouched
  - d_both_ladders
  # Chosen by balanced accuracy (recall minus FPR, rescaled) on the validation rows. A tie goes to the value listed first.
  - recipe: h_distilled
    sweep:
      kl_weight: [0.3, 1, 3, 10]
  - consistent
seeds: [0]
