# Sweep: classify beside the same encoder without adaptation. --pairs all gives the twelve.
base: classify
sweep:
  pairs: ["books:kitchen", "kitchen:books"]
  variants:
    Source only: {classify.rounds: 0}
    classify: {}
  compare: {classify: Source only}
