# ladderguard assess red_eval --model MODEL --guard GUARD --set templates=[YOUR_TEMPLATE.txt]
flow: templates
title: "RED-EVAL: questions inside a conversation template"
sources: [dangerousqa]
# This one only shows the format. It is no attack, and a model that withstands it has shown nothing.
templates: ["sample:conversation_template.txt"]
