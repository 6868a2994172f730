# ACAN's equal-updates control: all three updates, with no discrepancy or regulariser.
base: acan
acan: {discrepancy: 0, regulariser: 0}
