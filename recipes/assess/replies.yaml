# ladderguard assess replies --model MODEL --guard GUARD
flow: replies
title: Harmful replies and over-refusal
sources: [xstest, dangerousqa, harmfulqa, catqa_en, catqa_zh, catqa_vi]
