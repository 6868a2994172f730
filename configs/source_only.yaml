# Baseline: DANN's network with no adaptation.
base: dann
dann: {reversal: 0}
