"""Which of a file's first records is its header."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from jaxsent.data.tables.table import EVIDENT, plain

log = logging.getLogger(__name__)
SEARCHED = 50


class Guess(NamedTuple):
    """The better of two guesses is the greater."""

    recognised: int
    """How many of the columns that we look for it names."""
    names: int
    earliness: int

    @property
    def position(self) -> int:
        return -self.earliness


def _filled(record: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in record)


def is_even(record: Sequence[str], later: Sequence[Sequence[str]]) -> bool:
    """Whether most of the `later` records that are not empty have its width."""
    widths = [len(own) for own in later if _filled(own)]
    return 2 * widths.count(len(record)) > len(widths)


def latest(records: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """The first record that names a text column over a table of its size. The rest are data."""
    texts, roles = set(map(plain, names)) or EVIDENT["text"], set().union(*EVIDENT.values())
    for number, record in enumerate(records):
        later = [own for own in records[number + 1 :] if _filled(own)]
        if (
            _filled(record) < 2
            or texts.isdisjoint(map(plain, record))
            or not is_even(record, later)
        ):
            continue
        fullest = max(_filled(own) for own in later if len(own) == len(record))
        titles = roles.issuperset(map(plain, later[0]))
        if _filled(record) + (not record[0].strip()) >= fullest and not titles:
            return number
    return len(records)


def guess(records: Sequence[Sequence[str]], names: Sequence[str], last: int | None = None) -> Guess:
    """`names` are the columns that the user asked for, and count for more than evident ones.

    No record after number `last` is taken. By default, that is the `latest`.
    """
    asked, filled = set(map(plain, names)), [*map(_filled, records)]
    guesses = []
    for number, record in enumerate(
        records[: (latest(records, names) if last is None else last) + 1]
    ):
        cells, later = [plain(cell) for cell in record], records[number + 1 :]
        recognised = sum(not role.isdisjoint(cells) for role in (asked, *EVIDENT.values()))
        recognised += len(asked.intersection(cells))
        # Under rows as full as its own, a cell that says "review" is data.
        reach = 1 if filled[number] > 1 else 2
        if recognised == 1 and number >= reach:
            recognised = int(min(filled[number - reach : number]) < filled[number])
        # So is a word between the commas of prose. Alone above fuller rows, it is a title.
        prose = any(filled[:number]) and any(cell.startswith(" ") for cell in record[1:2])
        alone = filled[number] == 1 and cells[0] and next(filter(None, filled[number + 1 :]), 0) > 1
        if alone or (prose and not is_even(record, later)):
            recognised = 0
        # Among equals, a title has fewer names. The first may be blank, above a row index.
        named = sum(map(bool, cells[1:])) if recognised else len(cells) > 1 and all(cells[1:])
        guesses += [Guess(recognised, named, -number)] * bool(filled[number])
    return max(guesses, default=Guess(0, 0, 0))


def report_title(name: str, above: Sequence[Sequence[str]], unit: str) -> None:
    if any(cell.strip() for record in above for cell in record):
        log.info(
            "%s: the header is %s %d, and what is above is a title.", name, unit, len(above) + 1
        )
