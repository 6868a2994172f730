# Sweep: what joined sentences give aspects.
base: aspects
sweep:
  grid:
    data.name: [semeval14_restaurants, semeval14_laptops, semeval16_restaurants]
    seed: [0, 1, 2]
  variants: {Not joined: {aspects.joined: 0}, aspects: {}}
  metric: [accuracy, mixed_accuracy, category_f1, target_f1]
