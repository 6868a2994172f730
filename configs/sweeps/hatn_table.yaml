# Sweep: HATN on the 20 Amazon pairs.
base: hatn
data: {unlabelled: test}
sweep:
  pairs: all
  grid: {seed: [0, 1, 2]}
  variants: {HATN: hatn}
