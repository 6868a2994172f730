"""Parse trees: from files, from a parser, and as a run's splits."""
