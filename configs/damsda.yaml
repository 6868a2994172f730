# Baseline: DANN on mSDA's features.
base: dann
features: {kind: msda}
train: {learning_rate: 0.0001}
