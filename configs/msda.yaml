# Baseline: marginalised stacked denoising autoencoders under a linear classifier.
base: linear
features: {kind: msda}
