# Sweep: classify_base on the twelve pairs, transductive. It needs an accelerator.
base: classify_base
data: {unlabelled: test}
sweep:
  pairs: all
  variants:
    Source only: {classify.rounds: 0}
    classify_base: {}
  compare: {classify_base: Source only}
