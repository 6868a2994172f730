"""Users' CSV, TSV and JSON Lines files, in and out."""

from jaxsent.data.tables.reading import read
from jaxsent.data.tables.table import Table
from jaxsent.data.tables.writing import check_destination, render, write, write_all

__all__ = ["Table", "check_destination", "read", "render", "write", "write_all"]
