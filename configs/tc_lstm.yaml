# TC-LSTM: TD-LSTM with the term's vector joined to every word.
base: atae_lstm
data.aspects: terms
model.variant: tc
