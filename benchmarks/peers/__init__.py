"""The same models in PyTorch, as a competent researcher would write them."""
