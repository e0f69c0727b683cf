kind: lexicon
description: The Bayesian lexicon on the Rollins corpus (Frank, Goodman & Tenenbaum 2007)

situations: rollins
gold: rollins

models:
  intentional: {alpha: 7, gamma: 0.1, kappa: 0.05}
  social: {alpha: 7, gamma: 0.1, kappa: 0.05}
  # The model exactly as printed. Its true optimum links "the", "to" and "you" to the common toys.
  unlimited: {learner: intentional, alpha: 7, objects_per_word: null, draws: 0}
  families:
  cooccurrence:
  object_given_word:
  word_given_object:
  mutual_information:
  translation-objects: {learner: translation, direction: object_given_word}
  translation-words: {learner: translation, direction: word_given_object}

# Figure 3, and the comparison with and without cues on half the corpus.
alpha_curves:
  models: [intentional, social]
  values: [7, 8, 9, 11, 14, 20]
  every_other: [4, 5, 6, 7, 9]

held_out:
  alpha: [6, 7, 9, 11]
  gamma: [0.05, 0.1, 0.2]
  kappa: [0.01, 0.05, 0.2]

# Table 2, and a novel word beside a familiar object.
posed:
  - {words: look at the moocow, objects: cow girl bear}
  - {words: see the bear by the rattle, objects: bear rattle cow}
  - {words: see that, objects: bear rattle cow, cues: {infant_eyes: cow, caregiver_hands: cow}}
  - {words: dax, objects: bird dax}

# Figures 4 and 5.
phenomena:
  alpha: [1, 3, 5, 7, 9, 11, 13]
  gamma: [0.01, 0.05, 0.1, 0.2, 0.5]
  kappa: [0.005, 0.05, 0.2, 0.5, 1]
