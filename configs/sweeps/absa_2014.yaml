# Sweep: the four subtasks of SemEval-2014, with the label conflict, beside the SVM.
base: absa
sweep:
  grid:
    data.name: [semeval14_restaurants, semeval14_laptops]
    seed: [0, 1, 2]
  variants: {SVM: aspect_svm, BiLSTM: absa}
  metric: [target_f1, term_accuracy, category_f1, category_accuracy]
