# HATN ablation: NP-net alone, with P-net's pivots.
base: hatn
hatn: {variant: np_net}
