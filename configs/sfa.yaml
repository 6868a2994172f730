# Baseline: spectral feature alignment.
base: linear
features: {kind: sfa}
