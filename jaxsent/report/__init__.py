"""HTML reports, from plain data."""
