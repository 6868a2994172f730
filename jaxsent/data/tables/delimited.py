"""Reading CSV, TSV and plain lines. Every cell stays text."""

import csv
import itertools
from collections.abc import Iterator, Sequence

from jaxsent.data.tables import header
from jaxsent.data.tables.opening import Text
from jaxsent.data.tables.table import MAX_CHARACTERS, Records, Remarks, Table
from jaxsent.errors import UserError

_NO_SEPARATOR = "\x1f"
_SEPARATORS = _NO_SEPARATOR + ",;\t|"
_SAMPLED = 100_000


def read(text: Text, names: Sequence[str], headed: bool) -> tuple[Table, Records]:
    """A file that need not be `headed` is plain lines, unless it looks like a table."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS + 1))
    top = [line[:_SAMPLED] for line in itertools.islice(text, header.SEARCHED)]
    split = {
        separator: [next(csv.reader([line], delimiter=separator)) for line in top]
        for separator in _SEPARATORS
    }
    last = min(header.latest(own, names) for own in split.values())
    guesses = {separator: header.guess(own, names, last) for separator, own in split.items()}
    separator = max(guesses, key=guesses.__getitem__)
    start = guesses[separator].position
    if not (headed or _is_table(split[separator], guesses[separator])):
        return Table(text.name, ["text"], [], [], excel=text.windows), _lines(text)
    if not top[start].strip():
        raise UserError(f"{text.name} has no header in its first {len(top)} lines. Remove them.")
    if separator == _NO_SEPARATOR and guesses[separator].recognised == 1:
        # A title such as "Feedback" passes for one column, unless there is a table under it.
        below = next((n for n in range(start + 1, len(top)) if top[n].strip()), start)
        wide = (own for own in _SEPARATORS if _is_table(split[own], header.Guess(0, 0, -below)))
        start, separator = next(((below, own) for own in wide), (start, separator))
    header.report_title(text.name, split[separator][:start], "line")
    records = _records(text, start, separator, spaced=f"{separator} " in top[start])
    table = Table(
        text.name,
        next(records)[1],
        [],
        [],
        separator=";" if separator == ";" else ",",
        excel=text.windows,
        suffix=".tsv" if separator == "\t" else ".csv",
    )
    return table, _fitted(table, records, separator)


def _is_table(records: list[list[str]], best: header.Guess) -> bool:
    columns, *rows = [*filter(None, records[best.position :])] or [[""]]
    if len(columns) == 1:
        return bool(best.recognised) and not any(records[: best.position])
    spaced = columns[1].startswith(" ")  # As prose is, after its commas.
    if best.recognised:
        return not (spaced or any(records[: best.position])) or header.is_even(columns, rows)
    return bool(rows) and all(len(row) == len(columns) for row in rows) and not spaced


def _lines(text: Text) -> Records:
    """A blank line is an empty text, but for those at the end."""
    done = 0
    for number, line in enumerate(text, start=1):
        if line.strip():
            yield from ((blank, [""]) for blank in range(done + 1, number))
            yield (done := number), [line.rstrip("\r\n")]


def _fitted(table: Table, records: Records, separator: str) -> Records:
    width, remarks = len(table.columns), Remarks()
    for number, cells in records:
        if any(cell.strip() for cell in cells[width:]):
            raise UserError(
                f"{table.name}, line {number} has {len(cells)} cells, but the header has {width}. "
                f"Put double quotes around text that holds {separator!r}."
            )
        # A row of empty cells is spacing, unless its one cell was written out as "".
        if not (any(cell.strip() for cell in cells) or (cells == [""] and width == 1)):
            remarks.add("empty rows, skipped", number)
        elif cells[:width] == table.columns and width > 1:
            remarks.add("repeats of the header, skipped", number)
        else:
            if len(cells) < width:
                remarks.add("rows with too few cells, filled with blanks", number)
            if any("\n" in cell for cell in cells):
                remarks.add("rows that go on over several lines, in quotes", number)
            yield number, cells[:width] + [""] * (width - len(cells))
    remarks.log(table)


def _records(text: Text, start: int, separator: str, spaced: bool) -> Records:
    """Each record from line `start` on."""

    def body() -> Iterator[str]:
        return itertools.islice(text, start, None)

    if separator == "\t" and _quotes_are_text(body()):
        for number, line in enumerate(body(), start=start + 1):
            yield number, [_unquote(cell) for cell in line.rstrip("\r\n").split("\t")]
        return
    reader = csv.reader(body(), delimiter=separator, strict=True, skipinitialspace=spaced)
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        large = f"is over the limit of {MAX_CHARACTERS:,} characters for a cell, or "
        raise UserError(
            f"{text.name}, line {number} {large * ('field limit' in str(error))}has an unbalanced "
            "double quote, or something after a closing one. Quote a whole cell, and write a quote "
            'inside it as "".'
        ) from None


def _quotes_are_text(lines: Iterator[str]) -> bool:
    """Whether a TSV's lines are its rows, so that a lone quote must not swallow the next ones."""
    tabs: list[int] = []

    def counted() -> Iterator[str]:
        for line in lines:
            tabs.append(line.count("\t"))
            yield line

    try:
        records = csv.reader(counted(), delimiter="\t", strict=True)
        width = len(next(records)) - 1
        tabs.clear()
        for record in records:
            if len(tabs) > 1 and tabs[0] == width and (width in tabs[1:] or len(record) <= width):
                return True
            tabs.clear()
    except csv.Error:
        return True
    return False


def _unquote(cell: str) -> str:
    inner = cell[1:-1]
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in inner.replace('""', "")
    return inner.replace('""', '"') if quoted else cell
