kind: meanings
description: VISUAL's update rule and smoothing on Flickr8k, naming the dev photos

captions: flickr8k
images: flickr8k

models: [visual]

sweep:
  visual:
    grid:
      rule: [caption, released, algorithm1]
      epsilon: [0.001, 0.01, 0.1, 1]

benchmarks: [men]
test_split: val
stop_words: nltk
