# Sweep: HATN against its own P-net, on four pairs far apart.
base: hatn
data: {unlabelled: test}
sweep:
  pairs: ["books:electronics", "books:kitchen", "kitchen:books", "electronics:dvd"]
  grid: {seed: [0, 1, 2]}
  variants: {P-net: hatn_p_net, HATN: hatn}
  compare: P-net
