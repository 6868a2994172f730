"""Writing tables so that a spreadsheet shows users' text and does not run it."""

import csv
import io
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxsent.data.tables.table import JSON_LINES, Table
from jaxsent.errors import UserError
from jaxsent.files import atomic

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*([eE][+-]?\d+)?%?\s*")


def check_destination(path: Path, source: Path, others: tuple[str, ...] = ()) -> None:
    """`others` are further suffixes that the caller can write."""
    if path.suffix.lower() not in (".csv", ".tsv", *JSON_LINES, *others) or path.is_dir():
        kinds = ", ".join([".csv", ".tsv", *others])
        raise UserError(f"Cannot write {path}. Give a file name that ends in {kinds} or .jsonl.")
    if path.exists() and source.exists() and path.samefile(source):
        raise UserError(f"{path} is the input file. Give --out another name.")


def render(table: Table, suffix: str, header: bool = True) -> str:
    if suffix.lower() in JSON_LINES:
        if len(set(table.columns)) < len(table.columns):
            raise UserError(f"{table.name} repeats a column name, which JSON cannot. Write a CSV.")
        records = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    separator = "\t" if suffix.lower() == ".tsv" else ";" if table.separator == ";" else ","
    text = io.StringIO()
    rows = (map(_cell, row) for row in [table.columns] * header + table.rows)
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def write(table: Table, path: Path) -> None:
    write_all([table], path)


def write_all(parts: Iterable[Table], path: Path) -> int:
    """Tables with the same columns as one, in the first's style. Gives the number of rows."""
    first, count = None, 0
    with atomic(path) as draft, draft.open("wb") as file:
        for part in parts:
            opens, first = first is None, first or part
            bom = opens and part.excel and path.suffix.lower() not in JSON_LINES
            text = render(replace(first, rows=part.rows), path.suffix, opens)
            file.write(text.encode("utf-8-sig" if bom else "utf-8", "backslashreplace"))
            count += len(part.rows)
    return count


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
