# Sweep: ACAN's ladder and its equal-updates control, on the 12 Blitzer pairs.
base: acan
data: {name: blitzer}
sweep:
  pairs: all
  grid: {data.fold: [0, 1, 2, 3, 4]}
  variants:
    TF-IDF: tfidf
    Baseline: acan_baseline
    KL: acan_kl
    Control: acan_control
    KM: acan_km
    ACAN: acan
  compare: {Baseline: TF-IDF, KL: Baseline, Control: KL, KM: Control, ACAN: Control}
