# Baseline: the multi-decoder model with an adversary, at its published sizes and schedule.
method: mdal
data: {name: yelp_transfer}
train:
  optimizer: adadelta
  learning_rate: 1
  rate_floor: 1
  clip: 1000000
  batch_size: 128
  epochs: 30
  min_steps: 200
  evaluations: 8
