# ACAN with maximum mean discrepancy as its distance.
base: acan
acan: {distance: mmd}
