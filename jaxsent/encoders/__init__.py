"""Text encoders, each with its own batch layout."""
