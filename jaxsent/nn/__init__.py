"""Layers, losses and update rules. Everything here is pure, and does no I/O."""
