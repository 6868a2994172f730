"""Sentiment rewriting: cycled reinforcement learning, its baselines, and their judge."""
