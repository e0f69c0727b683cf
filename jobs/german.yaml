kind: meanings
description: German, learned from Multi30k's descriptions of the Flickr8k photos

captions: multi30k-de
photos_of: flickr8k
images: flickr8k
backbone: convnext_tiny.fb_in22k
language: german

models:
  grounded: {control: true}
  contrastive:
  word2vec:

benchmarks: [ws353-de, simlex999-de]
