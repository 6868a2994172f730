# ACAN ladder: the CNN and both classifiers, on source labels alone.
base: acan
acan: {alignment: 0, repeats: 0}
