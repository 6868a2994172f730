"""Write targets that test adaptation: `python -m benchmarks.targets FOLDER`.

All come from the Amazon reviews:

- `skewed.csv` has all of Blitzer's positive kitchen reviews, and a ninth as many negative ones.
- `same.csv` has every other one of its unlabelled kitchen reviews.
- `short_books.csv` and `short_kitchen.csv` each have 80,000 runs of 20 words, for timing.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxsent.data import builtin, splits, tables

_SHORT_ROWS, _SHORT_WORDS = 80_000, 20


def _short(domain: str) -> Iterator[list[Any]]:
    reviews = builtin.domain("amazon5", domain, "").labelled()
    for start in itertools.count(0, _SHORT_WORDS // 4):
        for text, label in zip(reviews.texts, reviews.labels, strict=True):
            if len(words := text.split()[start : start + _SHORT_WORDS]) == _SHORT_WORDS:
                yield [" ".join(words), label]


def main(folder: Path) -> None:
    def write(name: str, rows: Iterable[Any]) -> None:
        table = tables.Table(name, ["text", "label"], [*map(list, rows)], [])
        tables.write(table, folder / f"{name}.csv")

    kitchen = builtin.domain("blitzer", "kitchen", "")
    labelled = kitchen.labelled()
    rows = enumerate(zip(labelled.texts, labelled.labels, strict=True))
    write("skewed", (row for number, row in rows if row[1] == "positive" or number % 9 == 0))
    assert kitchen.unlabelled
    write("same", ((text, "") for text in splits.unseen(kitchen.unlabelled(), labelled.texts)[::2]))
    for domain in ("books", "kitchen"):
        write(f"short_{domain}", itertools.islice(_short(domain), _SHORT_ROWS))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
