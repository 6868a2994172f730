# HATN with the published sizes, optimiser, schedule and splits. Needs word2vec and spaCy.
base: hatn
data: {drop_overlap: false}
model:
  vectors: GoogleNews-vectors-negative300.bin
  max_sentences: 20
  wrap: false
  min_count: 1
  max_vocabulary: 1000000
  extra_words: 0
  test_vocabulary: true
train:
  optimizer: momentum
  learning_rate: 0.005
  embedding_rate: 0.005
  rate_floor: 0.4
  gradient_noise: 0.001
  averaging: 0
  sampling: shuffle
  epochs: 100
  min_steps: 1
  evaluations: 100
  patience: 5
hatn: {reversal: 0.1, two_updates: true, min_target_uses: 0, tag_filter: true}
