"""A list that waits on disk."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Any, Self


class Spool:
    """Its file has no name, so the only pickles that it loads are its own."""

    def __enter__(self) -> Self:
        self._file, self._count = tempfile.TemporaryFile(), 0
        return self

    def __exit__(self, *_: Any) -> None:
        self._file.close()

    def append(self, item: Any) -> None:
        pickle.dump(item, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
