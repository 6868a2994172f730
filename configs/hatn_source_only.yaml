# HATN ablation: one attention network that never trains on the target.
base: hatn
hatn: {variant: source_only}
