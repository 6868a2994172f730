# The aspects recipe on RoBERTa-base.
base: aspects
model: {encoder: FacebookAI/roberta-base}
train: {epochs: 8, learning_rate: 6.0e-5}
