# Sweep: the ATAE-LSTM family on the categories and terms of SemEval-2014, 3-way.
base: atae_lstm
data: {polarities: 3-way}
sweep:
  grid:
    data.name: [semeval14_restaurants, semeval14_laptops]
    data.aspects: [categories, terms]
    seed: [0, 1, 2]
  variants:
    LSTM: lstm
    SVM: aspect_svm
    TD-LSTM: td_lstm
    TC-LSTM: tc_lstm
    AE-LSTM: ae_lstm
    AT-LSTM: at_lstm
    ATAE-LSTM: atae_lstm
    AT-LSTM repaired: at_lstm_repaired
    ATAE-LSTM repaired: atae_lstm_repaired
  metric: [accuracy, macro_f1, mixed_accuracy]
