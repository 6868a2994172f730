# Baseline: logistic regression on TF-IDF, which never sees the target.
base: linear
features: {kind: tfidf, terms: 1000000}
