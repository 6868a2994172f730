# The constituency Tree-LSTM with the published sizes, optimiser and splits. Needs GloVe 840B.
base: tree_lstm
data: {drop_overlap: false}
model:
  vectors: glove.840B.300d.txt
  hidden: 150
  random_range: 0.05
  min_count: 1
  extra_words: 0
  test_vocabulary: true
train:
  optimizer: adagrad_sgd
  learning_rate: 0.05
  embedding_rate: 0.1
  batch_size: 25
  l2: 0.00005
  averaging: 0
  dropout: 0.5
  vector_dropout: 0
  word_dropout: 0
  sampling: shuffle
  epochs: 10
  min_steps: 1
  evaluations: 10
  patience: 10
