# AT-LSTM as published, whose attention does not depend on the aspect.
base: atae_lstm
model.variant: at
