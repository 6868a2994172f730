# MLPs for categories and polarity on a frozen encoder. Give model.encoder=RUN.
method: encode_classify
data: {name: semeval16_restaurants, aspects: both, polarities: 4-way}
train:
  batch_size: 64
  epochs: 20
  min_steps: 200
  evaluations: 20
  patience: 6
  learning_rate: 0.0005
  vector_dropout: 0.5
