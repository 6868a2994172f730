# Sweep: ACAN against its equal-updates control, between books and kitchen.
base: acan
sweep:
  pairs: ["books:kitchen", "kitchen:books"]
  grid: {data.fold: [0, 1, 2, 3, 4]}
  variants: {Control: acan_control, ACAN: acan}
  compare: Control
