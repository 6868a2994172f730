# Sweep: MLPs on frozen encoders, beside the SVM. Train the encoders into runs/ae and runs/sst first.
base: encode_classify
sweep:
  grid:
    data.name: [semeval16_restaurants, semeval16_laptops]
    seed: [0, 1, 2]
  variants:
    SVM: aspect_svm
    Autoencoder: {model.encoder: runs/ae}
    Tree-LSTM: {model.encoder: runs/sst}
  metric: [category_f1, accuracy]
