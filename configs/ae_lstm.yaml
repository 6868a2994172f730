# AE-LSTM: the aspect joins every word, with no attention.
base: atae_lstm
model.variant: ae
