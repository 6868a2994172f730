"""Sentences to rewrite: their words, their splits, and the way back to running text."""
