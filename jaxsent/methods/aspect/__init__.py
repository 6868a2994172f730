"""Aspect sentiment: the ATAE-LSTM family, the whole SemEval job, and its linear baseline."""
