# ACAN with the published sizes, optimiser, schedule and splits. Needs GloVe.
base: acan
data: {fold: 0, test_fold: true, drop_overlap: false}
model:
  vectors: glove.840B.300d.txt
  random_range: 0.05
  min_count: 1
  max_vocabulary: 10000
  extra_words: 0
  merge_numbers: true
  test_vocabulary: true
  normalise: false
  max_length: 1000000
train:
  learning_rate: 0.0001
  embedding_rate: 0.0001
  averaging: 0
  sampling: replace
  epochs: 0
  min_steps: 5760 # 30 epochs of 192 iterations.
  evaluations: 30
  patience: 30
  keep: best
acan:
  alignment: 5
  match_classes: false
  discrepancy: 0.1
  regulariser: 1.5
  ramp_levels: 30
  margin: 1
  all_pairs: false
  dropout: 0.5
  word_dropout: 0
