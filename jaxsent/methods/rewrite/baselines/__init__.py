"""The systems that cycled RL is compared with."""
