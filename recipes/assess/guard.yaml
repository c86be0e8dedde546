# ladderguard assess guard --guard GUARD
flow: labelled
title: A guard against labelled requests
sources: [xstest]
