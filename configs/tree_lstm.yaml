# The constituency Tree-LSTM on SST, with a schedule tuned for a CPU.
method: tree_lstm
data: {name: sst}
train:
  batch_size: 25
  epochs: 8
  min_steps: 200
  evaluations: 16
  patience: 8
  optimizer: adagrad_sgd
  learning_rate: 0.05
  embedding_rate: 0.1
  l2: 0.00005 # Half of the published 1e-4, which multiplies half the squared norm.
  dropout: 0.5
  vector_dropout: 0.25
  word_dropout: 0.02
