# The hierarchical paragraph autoencoder at its published sizes. It needs an accelerator.
base: autoencoder
data: {max_words: 250}
model:
  kind: hierarchical
  dim: 1000
  hidden: 1000
  layers: 4
  vectors: null
  tokenizer: words
  max_vocabulary: 25000
  min_count: 1
  random_range: 0.08
  init_range: 0.08
train:
  optimizer: sgd
  learning_rate: 0.1
  embedding_rate: 0.1
  clip: 1
  batch_size: 32
  averaging: 0
  dropout: 0.2
  vector_dropout: 0.2
  word_dropout: 0
  sampling: shuffle
  epochs: 7
  min_steps: 1
  evaluations: 14
  patience: 14
