# Encode-then-classify as published for restaurants. Give model.encoder=RUN.
base: encode_classify
data: {drop_overlap: false}
model:
  pooled: false
  standardise: false
  category_layers: [2000, 1000, 256, 64] # For laptops, [2048, 1000, 256, 128].
  category_dropout: [0.2, 0.2, 0.2, 0.8]
  polarity_layers: [256, 32]
  polarity_dropout: [0.8, 0.8]
  multilabel: false
  aspect_input: false
  context: false
train:
  optimizer: nesterov
  momentum: 0.9
  learning_rate: 0.0001
  batch_size: 250
  sampling: shuffle
  epochs: 20
  min_steps: 1
  patience: 20
  averaging: 0
  vector_dropout: 0
