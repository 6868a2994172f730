# The classify recipe on RoBERTa-base and cased reviews, at a size for an accelerator.
# blitzer_raw has no unlabelled reviews, so add data.unlabelled=test to adapt on it.
method: classify
data: {name: blitzer_raw, source: books, target: kitchen}
model: {encoder: FacebookAI/roberta-base}
classify: {rounds: 2}
train: {epochs: 3, min_steps: 48, max_tokens: 512, budget: null, learning_rate: 2.0e-5}
engine: {chunk: 8, checkpoint_seconds: 120}
