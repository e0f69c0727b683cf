kind: human
description: The field's learners, fitted to adults' accuracy in cross-situational experiments

experiments: xsl

# The published fits did not have these two, so their 44 conditions and 726 items remain.
leave_out: [1_max_temp_spat_cont_orig, 4_no_spat_orig_max_tc]

# The published fits summed simulated subjects' tables before answering, so these ask for that.
models:
  decay:
  fazly: {renormalise: false}
  fazly-renormalised: {learner: fazly}
  kachergis:
  kachergis-novelty: {learner: kachergis, attention: novelty}
  kachergis-uncertainty: {learner: kachergis, attention: uncertainty}
  kachergis-familiarity: {learner: kachergis, attention: familiarity}
  kachergis_sampling: {answers: pooled}
  bayesian_decay:
  rescorla_wagner:
  guess_and_test: {answers: pooled}
  propose_but_verify: {answers: pooled}
  pursuit: {answers: pooled}
  tracker:
  might:
  integrated:
  # Sampling is too slow to search over, so these settings are a guess and not a fit.
  intentional: {alpha: 3, gamma: 0.3, kappa: 1, objects_per_word: null, chains: 1, draws: 200, temperatures: 1}

folds: 5
recoveries: 2
