# Baseline: a CNN, beside a second that predicts hidden pivots.
method: cnn_aux
data: {name: amazon5, source: books, target: kitchen}
model: {filters: 100, max_length: 100, skip_stop_words: true}
train: {epochs: 6, min_steps: 320, evaluations: 6, patience: 2, embedding_rate: 0}
cnn_aux: {dropout: 0.5}
