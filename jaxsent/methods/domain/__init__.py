"""Cross-domain classification."""
