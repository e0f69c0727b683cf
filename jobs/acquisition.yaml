kind: acquisition
description: When each learner learns each noun from 12 children's input, against Wordbank's ages

# Real speech with simulated scenes, since its transcripts record no objects.
transcript: manchester
nouns: wordbank

norms: wordbank
language: English (British)
concreteness: brysbaert2014

models:
  families:
  cooccurrence:
  translation:
  fazly:
  kachergis:
  bayesian_decay:
  propose_but_verify: {subjects: 20}
  pursuit: {subjects: 20}

points: 24
