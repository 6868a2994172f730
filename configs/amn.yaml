# Baseline: the adversarial memory network.
method: amn
data: {name: amazon5, source: books, target: kitchen}
train: {epochs: 4, min_steps: 320, evaluations: 4, patience: 2, learning_rate: 0.001}
