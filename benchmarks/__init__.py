"""Measurements: throughput beside PyTorch, and the published accuracy tables."""
