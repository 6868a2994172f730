# Baseline: the cross-aligned autoencoder, at its published sizes. It needs an accelerator.
method: caae
data: {name: yelp_transfer}
train:
  optimizer: adam_half
  learning_rate: 0.0005
  rate_floor: 1
  clip: 30
  batch_size: 128
  epochs: 20
  min_steps: 200
  evaluations: 8
