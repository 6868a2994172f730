# HATN on the Amazon benchmark, with a schedule tuned for a CPU.
method: hatn
data: {name: amazon5, source: books, target: kitchen}
train: {epochs: 4, min_steps: 320, evaluations: 4, patience: 2}
