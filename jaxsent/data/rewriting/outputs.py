"""Rewrites that come from outside: another system's, and people's."""

import re
from pathlib import Path

from jaxsent.config import RewriteDataConfig
from jaxsent.data import tables
from jaxsent.data.examples import as_text
from jaxsent.data.tables.opening import read_text, suffix_of
from jaxsent.data.tables.table import plain

_TABLES = (".csv", ".tsv", ".json", ".ndjson", ".xls", ".ods", ".parquet")


def benchmark_name(path: str | Path) -> str | None:
    known = str(path).casefold() in RewriteDataConfig.DATA_SETS
    return str(path) if known and not Path(path).is_file() else None


def read(path: str | Path) -> list[str]:
    """A table's `rewrite` column, or else a line for each rewrite. A blank line is an empty one."""
    if suffix_of(path := Path(path).expanduser()).startswith(_TABLES):
        table = tables.read(path, ["rewrite"])
        return [as_text(cell) for cell in table.cells("text", "rewrite") or ()]
    text = read_text(path)
    return [line.strip() for line in text.removesuffix("\n").split("\n")]


def references(table: tables.Table) -> list[list[str]]:
    """The columns called reference, reference_2 and so on."""
    found = (
        n for n, name in enumerate(table.columns) if re.fullmatch(r"reference\d*", plain(name))
    )
    return [[as_text(row[column]) for row in table.rows] for column in found]
