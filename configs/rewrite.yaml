# Sentiment rewriting on DistilBERT: it masks the emotional words, and writes only the gaps.
method: rewrite
data: {name: yelp_transfer}
train: {batch_size: 64, min_steps: 48, frozen_layers: 3, learning_rate: 1.0e-4, head_rate: 2.0e-3, dropout: 0.05}
engine: {chunk: 8, checkpoint_seconds: 120}
