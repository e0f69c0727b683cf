kind: lexicon
description: The parameter grid of Frank, Goodman & Tenenbaum 2009, five searches at each point

situations: rollins
gold: rollins

models:
  intentional: {chains: 1, draws: 0}

sweep:
  intentional:
    grid:
      alpha: [5, 6, 7, 8, 9, 10, 11, 12]
      gamma: [0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5]
      kappa: [0.005, 0.01, 0.05, 0.1, 0.2]
    seeds: 5
