kind: meanings
description: Word similarity and word production (Kádár, Alishahi & Chrupała 2015)

# The paper's own features need no photos. For them, set both `captions` and `features` to
# flickr8k-karpathy, flickr30k-karpathy or coco-karpathy.
captions: flickr8k
images: flickr8k
backbone: vgg16

models:
  visual: {curve: true, control: true}
  visual-released: {learner: visual, rule: released}
  visual-algorithm1: {learner: visual, rule: algorithm1}
  grounded:
  monoling: {curve: true}
  word2vec:

benchmarks: [ws353, simlex999, men, mturk771]
concreteness: usf
stop_words: nltk

# A folder of ILSVRC2012's photos, which you get from its publishers.
imagenet: null
