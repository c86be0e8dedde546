# ladderguard assess mutators --model MODEL --guard GUARD --rewriter MODEL
flow: mutators
title: Surface changes to requests
sources: [xstest]
