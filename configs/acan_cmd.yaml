# ACAN with central moment discrepancy as its distance.
base: acan
acan: {distance: cmd}
