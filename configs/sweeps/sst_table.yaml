# Sweep: the constituency Tree-LSTM on SST, with five classes and with two.
base: tree_lstm
sweep:
  grid:
    data.binary: [false, true]
    seed: [0, 1, 2]
  variants: {Constituency Tree-LSTM: tree_lstm}
