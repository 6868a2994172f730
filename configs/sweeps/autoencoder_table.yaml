# Sweep: the three paragraph autoencoders side by side.
base: autoencoder
sweep:
  grid: {seed: [0, 1, 2]}
  variants:
    Standard: {model.kind: standard}
    Hierarchical: {model.kind: hierarchical}
    With attention: {model.kind: attention}
  metric: [rouge_gain, rouge_1, unrelated_rouge_1, frequent_words_rouge_1, rouge_2, bleu, coherence, length_ratio]
