# Baseline: logistic regression on which of the commonest terms occur.
method: linear
data: {name: amazon5, source: books, target: kitchen}
