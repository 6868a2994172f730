# HATN ablation: both networks, with no position tables.
base: hatn
model: {positions: false}
