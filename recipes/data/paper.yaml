# The paper's set-up, on your own ladders. Its list of benchmarks is not known to us: the external sets are our choice.
harmful_ladders: [ladders/harmful.csv]
harmless_ladders: [ladders/harmless.csv]
harm_word_ladders: [ladders/harm_words.csv]
hard_negatives: [or_bench_80k]

benign: [wildchat]
calibration: 10000
benign_test: 5000

over_refusal: [xstest]
# A set that your ladders were written from is not external: take it out.
# Gated, so left for you to add: wildguard_test, sorry_bench, sorry_bench_persuasion, sgxstest, hixstest.
external:
  - xstest
  - do_not_answer
  - harmbench
  - strongreject
  - aegis2
  - dangerousqa
  - harmfulqa
  - catqa_en
  - or_bench_toxic
  - jailbreakbench_harmful
  - toxic_chat
  - simple_safety_tests

# For answered-L1 recall, add a file of your protected model's labels (text, answered, answered_by).
answers: []
