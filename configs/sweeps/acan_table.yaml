# Sweep: ACAN and two source-only models on the 12 Blitzer pairs.
base: acan
data: {name: blitzer}
sweep:
  pairs: all
  grid: {data.fold: [0, 1, 2, 3, 4]}
  variants: {TF-IDF: tfidf, Baseline: acan_baseline, ACAN: acan}
  compare: {Baseline: TF-IDF, ACAN: Baseline}
