# Baseline: rewriting with a dictionary of antonyms.
method: antonyms
data: {name: yelp_transfer}
train: {min_steps: 200, evaluations: 8}
