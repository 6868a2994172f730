# Baseline: a domain-adversarial network on the commonest terms.
method: dann
data: {name: amazon5, source: books, target: kitchen}
train: {epochs: 10, min_steps: 640, evaluations: 10, patience: 3}
engine: {chunk: 8}
