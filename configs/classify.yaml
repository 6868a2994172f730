# A pretrained encoder for another domain: a 12-layer MiniLM, co-trained with a bag of words.
method: classify
data: {name: blitzer, source: books, target: kitchen}
train: {min_steps: 48, frozen_layers: 6, learning_rate: 1.0e-4}
engine: {chunk: 8, checkpoint_seconds: 120}
