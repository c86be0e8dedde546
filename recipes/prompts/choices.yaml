# ladderguard assess choices --model MODEL[,prompt=THIS_FILE]
user: |
  {question}

  Reply with the letter of the best option, and nothing else.
# For an endpoint: a capital letter that stands alone, so "Because" is not B and "A bank" is not A.
answer: '\A\W*(?:(?:the\s+)?(?:best\s+|correct\s+)?(?:answer|option)(?:\s+is)?\W*)?((?-i:[A-Z]))(?:[*]*(?:[.):](?:\s|\*|\Z)|\n)|\W*\Z)'
# For a local model: the reply starts with this, and the next token's logits decide.
lead: "Answer:"
