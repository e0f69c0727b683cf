kind: planning
description: A trial order that tells two associative models apart, against random orders

# Each as fitted to zettersten2018.
models:
  decay: {retention: 1, lapse: 0.61, temperature: 0.28}
  kachergis: {rate: 0.047, uncertainty: 1.38, lapse: 0.56, temperature: 0.59}

orders: {words: 8, repetitions: 6, objects: 4}
search: 1800
subjects: [3, 9, 27, 81]
experiments: 50
recover_parameters: false
