# The hierarchical paragraph autoencoder with attention, scaled down and trained by Adam for a CPU.
method: autoencoder
data: {name: reviews}
train:
  batch_size: 32
  epochs: 1
  min_steps: 400
  evaluations: 8
  patience: 8
  learning_rate: 0.003
  embedding_rate: 0.05
  dropout: 0
  vector_dropout: 0
  word_dropout: 0.3
