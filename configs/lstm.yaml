# Baseline: an LSTM that never sees the aspect.
base: atae_lstm
model.variant: lstm
