# A pretrained encoder for another domain: DistilBERT, co-trained with a bag of words.
method: classify
data: {name: blitzer, source: books, target: kitchen}
train: {min_steps: 48, frozen_layers: 3}
engine: {chunk: 8, checkpoint_seconds: 120}
