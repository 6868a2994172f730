# Sweep: every SemEval task of 2015 and 2016 in English, beside the SVM.
base: absa
sweep:
  grid:
    data.name:
      - semeval16_restaurants
      - semeval16_laptops
      - semeval15_restaurants
      - semeval15_laptops
      - semeval15_hotels
    seed: [0, 1, 2]
  variants: {SVM: aspect_svm, BiLSTM: absa}
  metric: [category_f1, target_f1, pair_f1, accuracy, review_category_f1, review_accuracy]
