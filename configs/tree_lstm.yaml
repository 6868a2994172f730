# The constituency Tree-LSTM on SST, with a schedule tuned for a CPU.
method: tree_lstm
data: {name: sst}
train:
  batch_size: 25
  epochs: 8
  min_steps: 200
  evaluations: 16
  patience: 8
  learning_rate: 0.002
  embedding_rate: 0.05
  dropout: 0.5
  vector_dropout: 0.3
  word_dropout: 0.02
