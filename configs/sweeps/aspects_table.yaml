# Sweep: aspects on every SemEval set in English, with three-way polarity.
base: aspects
sweep:
  grid:
    data.name:
      - semeval14_restaurants
      - semeval14_laptops
      - semeval15_restaurants
      - semeval15_laptops
      - semeval15_hotels
      - semeval16_restaurants
      - semeval16_laptops
    seed: [0, 1, 2]
  metric: [category_f1, target_f1, pair_f1, accuracy, tuple_f1, review_category_f1, review_accuracy]
