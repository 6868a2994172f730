# HATN ablation: P-net alone.
base: hatn
hatn: {variant: p_net}
