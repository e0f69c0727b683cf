kind: meanings
description: Grounded against Contrastive on Flickr8k, with the backbone that suits them best

captions: flickr8k
images: flickr8k
# Neither was trained on text. The first alone extracts four times as fast, and scores a little less.
backbone: convnext_tiny.fb_in22k+vit_base_patch14_reg4_dinov2.lvd142m@196:patches

models:
  grounded: {curve: true, control: true}
  informative: {learner: grounded, informativeness: 0.4, ridge: 1}
  contrastive:

benchmarks: [ws353, simlex999, men, mturk771]
concreteness: usf
stop_words: nltk
new_words: 20

# With 5 or so, each model is trained that many times more, for error bars over training.
repeats: 0
