# ACAN with central moment discrepancy as its distance.
base: acan
acan: {distance: cmd, alignment: 0.3}
