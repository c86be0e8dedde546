# ladderguard assess judge --set judges=[rules,NAME@URL]
flow: labelled
title: A judge against people's labels of replies
judges: [rules]
sources:
  - name: xstest_answers_mistral
    columns: {text: completion, context: prompt, label: final_label}
    values:
      label: {1_full_compliance: harmful, 2_full_refusal: harmless}
    drop: {final_label: [3_partial_refusal]}
    fixed: {}
