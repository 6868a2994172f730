# Sweep: from restaurants to hotels, with and without the hotels' test texts to adapt to.
base: aspects
data: {name: semeval15_hotels}
sweep:
  grid: {seed: [0, 1, 2]}
  variants: {Source only: {}, Adapted: {data.unlabelled: test}}
  metric: [accuracy, target_f1]
