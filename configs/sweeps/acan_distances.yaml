# Sweep: ACAN with each distance between the domains.
base: acan
sweep:
  pairs: ["books:kitchen", "kitchen:books"]
  grid: {data.fold: [0, 1, 2, 3, 4]}
  variants: {KL: acan, MMD: acan_mmd, CMD: acan_cmd}
  compare: KL
