# ACAN on Blitzer's benchmark, with a schedule tuned for a CPU.
method: acan
data: {name: blitzer, source: books, target: kitchen}
model: {normalise: true}
train: {epochs: 6, min_steps: 192, evaluations: 6}
