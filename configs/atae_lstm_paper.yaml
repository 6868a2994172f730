# ATAE-LSTM with the published sizes, optimiser and splits. Needs GloVe 840B.
base: atae_lstm
data: {aspects: categories, drop_overlap: false}
model:
  vectors: glove.840B.300d.txt
  random_range: 0.01
  init_range: 0.01
  min_count: 1
  extra_words: 0
  test_vocabulary: true
train:
  optimizer: adagrad
  learning_rate: 0.01
  embedding_rate: 0.01
  batch_size: 25
  summed: true
  l2: 0.001
  averaging: 0
  dropout: 0
  vector_dropout: 0
  word_dropout: 0
  sampling: shuffle
  # The paper gives no length.
  epochs: 25
  min_steps: 1
  evaluations: 25
  patience: 10
