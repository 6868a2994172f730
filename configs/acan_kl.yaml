# ACAN ladder: the aligning update alone.
base: acan
acan: {repeats: 0}
