# Sentiment rewriting by cycled reinforcement learning on Yelp, with a schedule tuned for a CPU.
method: cycled_rl
data: {name: yelp_transfer}
train: {epochs: 3, min_steps: 200, evaluations: 8, patience: 8}
