# Cycled RL with the sizes, optimiser and schedule of the authors' code.
base: cycled_rl
data: {drop_overlap: false}
model: {tagger_dim: 256, output_words: 50000, min_count: 1, backwards: false, published_init: true, beam: 1}
train: {optimizer: adagrad, learning_rate: 0.6, rate_floor: 1, sampling: shuffle, epochs: 4, min_steps: 1}
cycled_rl:
  classifier_epochs: 10
  neutralizer_epochs: 1
  cycle_epochs: 30
  word_dropout: 0
  beta: 0.5
  policy_rate: 0.6
  rebuilding_rate: 0.6
