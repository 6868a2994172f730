# ACAN ladder: all three updates, without the regulariser.
base: acan
acan: {regulariser: 0}
