# TD-LSTM: two LSTMs that read towards the term.
base: atae_lstm
data.aspects: terms
model.variant: td
