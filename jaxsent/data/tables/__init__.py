"""Users' tables, in and out: CSV, TSV, Excel, JSON, JSON Lines, Parquet and plain lines."""

from jaxsent.data.tables.reading import read, scan
from jaxsent.data.tables.table import Table
from jaxsent.data.tables.writing import check_destination, dump, write, write_all

__all__ = ["Table", "check_destination", "dump", "read", "scan", "write", "write_all"]
