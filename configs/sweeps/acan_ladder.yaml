# Sweep: ACAN's ladder and its equal-updates control, between books and kitchen.
base: acan
sweep:
  pairs: ["books:kitchen", "kitchen:books"]
  grid: {data.fold: [0, 1, 2, 3, 4]}
  variants:
    Baseline: acan_baseline
    KL: acan_kl
    Control: acan_control
    KM: acan_km
    ACAN: acan
  compare: {KL: Baseline, Control: KL, KM: Control, ACAN: Control}
