# Sweep: classify beside the same encoder without adaptation, on the twelve pairs.
base: classify
sweep:
  pairs: all
  variants:
    Source only: {classify.rounds: 0}
    classify: {}
  compare: {classify: Source only}
