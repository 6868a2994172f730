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


def guess(records: Sequence[Sequence[str]], names: Sequence[str]) -> Guess:
    """`names` are the columns that the user asked for, and count for more than evident ones."""
    asked, filled = set(map(plain, names)), [sum(bool(c.strip()) for c in r) for r in records]
    guesses = []
    for number, record in enumerate(records):
        cells = [plain(cell) for cell in record]
        recognised = sum(not role.isdisjoint(cells) for role in (asked, *EVIDENT.values()))
        recognised += len(asked.intersection(cells))
        # Under rows as full as its own, a cell that says "review" is data.
        reach = 1 if filled[number] > 1 else 2
        if recognised == 1 and number >= reach:
            recognised = int(min(filled[number - reach : number]) < filled[number])
        # Among equals, a title has fewer names. The first may be blank, above a row index.
        named = sum(map(bool, cells[1:])) if recognised else len(cells) > 1 and all(cells[1:])
        guesses += [Guess(recognised, named, -number)] * bool(filled[number])
    return max(guesses, default=Guess(0, 0, 0))


def report_title(name: str, above: Sequence[Sequence[str]], unit: str) -> None:
    if any(cell.strip() for record in above for cell in record):
        log.info(
            "%s: the header is %s %d, and what is above is a title.", name, unit, len(above) + 1
        )
