# Sweep: adapting from balanced books to a skewed target, given as data.test=FILE.
base: acan
data: {name: blitzer, source: books, fold: 0, unlabelled: test}
sweep:
  grid: {seed: [0, 1, 2]}
  variants:
    Baseline: acan_baseline
    ACAN with plain means: {acan.match_classes: false}
    ACAN: acan
    HAN: hatn_source_only
    HATN without reversal: {base: hatn, hatn.reversal: 0}
    HATN: hatn
  compare: {ACAN with plain means: Baseline, ACAN: Baseline, HATN: HATN without reversal}
