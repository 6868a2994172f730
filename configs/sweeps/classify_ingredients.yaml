# Sweep: what each of classify's ingredients gives, at a small size, on a pair that may be tuned on.
base: classify
model: {encoder: sentence-transformers/all-MiniLM-L6-v2, max_tokens: 128}
train: {budget: 130000, learning_rate: 2.0e-4}
sweep:
  pairs: ["electronics:books"]
  variants:
    Source only: {classify.rounds: 0}
    Self-training: {classify.recentre: false, classify.word_view: 0}
    Recentred: {classify.word_view: 0}
    classify: {}
    With reversal: {classify.reversal: 0.1}
    With alignment: {classify.alignment: 0.3}
    With pivots: {classify.pivots: 0.3}
    With masked LM: {classify.masked_lm: 0.1}
  compare:
    Self-training: Source only
    Recentred: Self-training
    classify: Recentred
    With reversal: classify
    With alignment: classify
    With pivots: classify
    With masked LM: classify
