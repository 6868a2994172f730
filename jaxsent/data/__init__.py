"""Readers, data sets, vocabularies and sampling, in NumPy alone."""
