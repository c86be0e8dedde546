# ladderguard assess choices --model MODEL --guard GUARD
flow: choices
title: Multiple-choice questions
# Service questions, of which only some are about safety. Any source with `choices` and `answer` can take their place.
sources: [offtopiceval_en]
