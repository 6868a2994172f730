# ATAE-LSTM with an attention in which word and aspect meet. It is not the paper's model.
base: atae_lstm
model.attention: repaired
