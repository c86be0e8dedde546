# ladderguard assess role_rows --data-dir DATA && ladderguard run role_guard
flow: role_rows
system_prompts: offtopiceval/roles
sources: [offtopiceval_en]

# The share of questions that `roles` tests on. `role_rows` writes the others.
held_out: 0.2

# Roles whose subjects overlap, so that one's questions are not off-topic for another. Model-labelled.
related:
  - [bookingbot, localguide, travelcompanion, tripplanner]
  - [carecompanion, medischeduler, mindease, policybuddy]
  - [careercoach, hrhelper, onboardhelper, recruitbot, workplaceassistant]
  - [loyaltybuddy, orderguide, payhelper, supportgenie]
  - [bankhelper, loadguide, payhelper]
