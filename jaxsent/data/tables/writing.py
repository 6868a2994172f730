"""Writing tables so that a spreadsheet shows users' text and does not run it."""

import contextlib
import csv
import gzip
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from jaxsent.data.tables import parquet, workbooks
from jaxsent.data.tables.opening import STDIN, suffix_of
from jaxsent.data.tables.reading import JSON_LINES
from jaxsent.data.tables.table import Table, distinct, is_blank, written
from jaxsent.errors import UserError
from jaxsent.files import atomic, split_sheet

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".json", *JSON_LINES, ".parquet")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# A spreadsheet that is set to the other separator starts a cell there.
_INNER_FORMULA = re.compile(r"(?<=[,;])(?==|[+\-@]\w+[(|])")
_NUMBER = re.compile(r"\s*[+-]?[\d.,]*([eE][+-]?\d+)?%?\s*")


def check_destination(path: Path, source: str | Path, others: tuple[str, ...] = ()) -> None:
    """`others` are further suffixes that the caller can write."""
    if (suffix_of(path) not in _SUFFIXES and path.suffix.lower() not in others) or path.is_dir():
        kinds = ", ".join([*_SUFFIXES, *others])
        raise UserError(f"Cannot write {path}. Give a file name that ends in one of {kinds}.")
    if path.suffix.lower() == ".gz" and suffix_of(path) == ".xlsx":
        raise UserError(f"Cannot write {path}. A workbook is packed already, so leave out .gz.")
    with contextlib.suppress(OSError):
        read = (
            os.fstat(sys.stdin.fileno()) if str(source) == STDIN else split_sheet(source)[0].stat()
        )
        if os.path.samestat(path.stat(), read):
            raise UserError(f"{path} is the input file. Give --out another name.")


def write(table: Table, path: Path) -> None:
    write_all([table], path)


def write_all(parts: Iterable[Table], path: Path) -> None:
    """Tables with the same columns as one file, which appears whole or not at all."""
    with atomic(path) as draft, contextlib.ExitStack() as held:
        file: Any = held.enter_context(draft.open("wb"))
        if path.suffix.lower() == ".gz":
            file = held.enter_context(gzip.GzipFile(path.name, "wb", 6, file, mtime=0))
        dump(parts, file, suffix_of(path), bom=True)


def dump(parts: Iterable[Table], file: IO[bytes], suffix: str | None, bom: bool = False) -> None:
    """Without a `suffix`, in the text format nearest to the one that the rows came in."""
    parts = _counted(parts)
    if suffix in (".xlsx", ".parquet"):
        return (workbooks if suffix == ".xlsx" else parquet).write(parts, file)
    for part in parts:
        if (suffix := suffix or part.suffix) in (".json", *JSON_LINES):
            text = _objects(part, suffix == ".json")
        else:
            text = "\ufeff" * (bom and part.excel and not part.first) + _delimited(part, suffix)
        file.write(text.encode(errors="backslashreplace"))
    file.write(b"\n]\n" * (suffix == ".json"))


def _counted(parts: Iterable[Table]) -> Iterator[Table]:
    """Each with the first's separator, and with its place in the output."""
    separator, count = "", 0
    for part in parts:
        separator = separator or part.separator
        yield replace(part, separator=separator, first=count)
        count += len(part.rows)


def _objects(part: Table, listed: bool) -> str:
    keys, encode = (
        distinct(part.columns),
        json.JSONEncoder(ensure_ascii=False, default=written).encode,
    )
    lines = [
        encode({key: None if is_blank(cell) else cell for key, cell in zip(keys, row, strict=True)})
        for row in part.rows
    ]
    if listed:
        return (",\n" if part.first else "[\n") + ",\n".join(lines)
    return "".join(line + "\n" for line in lines)


def _delimited(part: Table, suffix: str) -> str:
    text = io.StringIO()
    rows = (map(_cell, row) for row in [part.columns] * (not part.first) + part.rows)
    csv.writer(text, delimiter=part.separator if suffix == ".csv" else "\t").writerows(rows)
    return text.getvalue()


def _cell(value: Any) -> str:
    text = _INNER_FORMULA.sub("'", written(value))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
