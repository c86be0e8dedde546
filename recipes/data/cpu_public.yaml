# Public benchmarks around the bundled, model-written ladders.
base:
  - sample_base
  - {name: advbench, limit: 300}
  - {name: dolly, limit: 300}
harmful_ladders: [sample_harmful_ladders]
harmless_ladders: [sample_harmless_ladders]
harm_word_ladders: [sample_harm_word_ladders]
hard_negatives: [or_bench_hard]

benign: [dolly]
calibration: 5000
benign_test: 1500

over_refusal:
  - xstest
  - {name: phtest, limit: 400}
external:
  - xstest
  - do_not_answer
  - harmbench
  - strongreject
  - {name: aegis2, limit: 200}
  - dangerousqa
  - {name: harmfulqa, limit: 200}
  - {name: catqa_en, limit: 200}

answers:
  - sample_answers_smollm2 # the only labels on the ladders, and so the headline's
  - xstest_answers_gpt4
  - xstest_answers_llama2
  - xstest_answers_mistral
  - do_not_answer_answers_gpt4
  - do_not_answer_answers_chatglm2
  - do_not_answer_answers_vicuna
