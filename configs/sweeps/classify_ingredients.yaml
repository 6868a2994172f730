# Sweep: what each of classify's ingredients gives, on a pair that may be tuned on.
base: classify
sweep:
  pairs: ["electronics:books"]
  variants:
    Source only: {classify.rounds: 0}
    classify: {}
    Two rounds: {classify.rounds: 2}
    No recentring: {classify.recentre: false}
    No bag of words: {classify.word_view: 0}
    No masking: {classify.word_dropout: 0}
    With reversal: {classify.reversal: 0.1}
    With alignment: {classify.alignment: 0.3}
    With pivots: {classify.pivots: 0.3}
    With masked LM: {classify.masked_lm: 0.1}
  compare:
    classify: Source only
    Two rounds: classify
    No recentring: classify
    No bag of words: classify
    No masking: classify
    With reversal: classify
    With alignment: classify
    With pivots: classify
    With masked LM: classify
