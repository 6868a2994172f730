"""Pretrained transformer encoders: one network for every family, its files and its batches."""
