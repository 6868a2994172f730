"""A classifier that also reads files of trees."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxsent.api.classifying import ClassifierModel
from jaxsent.data import examples, tables
from jaxsent.data.tables.reading import Parts
from jaxsent.data.tables.table import Columns
from jaxsent.data.trees import dataset, files


class TreeModel(ClassifierModel):
    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        found = files.read(path)
        return self._evaluate(found) if found else super().evaluate_file(path, text, label)

    def _evaluate(self, gold: examples.Examples) -> dict[str, Any]:
        binary = self.config.data.binary  # type: ignore[attr-defined]
        return super()._evaluate(dataset.binary(gold) if binary else gold)

    @contextlib.contextmanager
    def scan(self, path: str | Path, text: Columns, size: int) -> Iterator[Parts]:
        """A file of trees is a table of each one's line, words and label."""
        if not (found := files.read(path)):
            with super().scan(path, text, size) as parts:
                yield parts
            return
        lines = found.lines or []
        rows = [[*row] for row in zip(lines, found.texts, found.labels, strict=True)]
        yield Parts.of(tables.Table(found.name, ["line", "text", "label"], rows, lines))
