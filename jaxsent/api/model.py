"""What every trained model can do. A subclass for each task predicts and evaluates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent import methods
from jaxsent.api import identity, remote
from jaxsent.config import loading
from jaxsent.data import examples, tables
from jaxsent.data.tables.table import Columns, as_names
from jaxsent.errors import UserError
from jaxsent.methods import storage

_EMBEDDED_AT_ONCE = 5000


class Model:
    """Made by `jaxsent.fit` or `jaxsent.load`.

    `labels` are the classes as the training data spelled them. After `fit`, `metrics` holds the
    contents of `metrics.json`, and `folder` is the run folder if there is one.
    """

    def __init__(self, stored: storage.Stored) -> None:
        method = methods.get(stored.config["method"])
        self.config = loading.build(method.config, stored.config)
        self.labels = stored.labels
        self.metrics: dict[str, Any] = {}
        self.folder: Any = None
        self._stored = stored
        self._loaded: Any = method.load(self.config, stored.saved)

    def predict(self, texts: Iterable[str | None]) -> list[dict[str, Any]]:
        """The fields that the `predict` command adds, in the order of `texts`."""
        raise NotImplementedError

    def evaluate(self, texts: Iterable[str | None], labels: Iterable[Any]) -> dict[str, Any]:
        """Accuracy, macro-F1 and more. Rows that cannot be scored count as `skipped`."""
        raise NotImplementedError

    def predict_file(self, path: str | Path, text: Columns = None) -> tables.Table:
        """The file's table with the fields of `predict` appended."""
        raise NotImplementedError

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        raise NotImplementedError

    def embed(self, texts: Iterable[str | None]) -> Float[np.ndarray, "rows width"]:
        """A vector for each text, and zeros for an empty one."""
        return self._embed(examples.from_lists("texts", texts).texts)[0]

    def embed_file(self, path: str | Path, text: Columns = None) -> tables.Table:
        """The file's table with `embedding_0`, `embedding_1` and so on, and a `note`."""
        table, texts = self._texts(path, text)
        vectors, notes = self._embed(texts)
        fields = [*(f"embedding_{n}" for n in range(vectors.shape[1])), "note"]
        added = [
            [
                *(vector.astype(float).round(6).tolist() if own.strip() else [None] * len(vector)),
                note,
            ]
            for own, vector, note in zip(texts, vectors, notes, strict=True)
        ]
        return table.with_columns(fields, added)

    def _embed(self, texts: list[str]) -> tuple[Float[np.ndarray, "rows width"], list[str]]:
        if not hasattr(self._loaded, "encoder"):
            raise UserError("This model gives no embeddings. An autoencoder or a tree_lstm does.")
        # An empty text is read as any other, so that the width is always learned.
        given = [text if text.strip() else "." for text in texts] or ["."]
        starts = range(0, len(given), _EMBEDDED_AT_ONCE)
        parts = [self._loaded.embed(given[n : n + _EMBEDDED_AT_ONCE]) for n in starts]
        vectors = np.concatenate([own for own, _ in parts], dtype=np.float32)[: len(texts)]
        vectors[[not text.strip() for text in texts]] = 0
        notes = zip(texts, (note for _, own in parts for note in own), strict=False)
        return vectors, [note if text.strip() else "empty text" for text, note in notes]

    def score(self, gold: Any) -> dict[str, Any]:
        """The scores of a split that the task's loader made."""
        raise NotImplementedError

    def save(self, folder: str | Path) -> None:
        """Write a self-contained model into a new or empty folder."""
        if remote.is_remote(folder):
            raise UserError(
                "save takes a local folder. To keep a model in a bucket, give fit out=."
            )
        storage.write(Path(folder).expanduser(), self._stored)

    def _texts(self, path: str | Path, text: Columns) -> tuple[tables.Table, list[str]]:
        table, columns = self._read(path, text=text, label=None)
        return table, examples.from_table(table, columns["text"], labelled=False).texts

    def digest(self) -> str:
        """Equal for models with the same settings and weights."""
        return identity.digest(storage.contents(self._stored)[0])

    def read(self, path: str | Path, text: Columns = None) -> tables.Table:
        """A file's rows. `predict_file` and `embed_file` take any of them in the file's place."""
        return self._read(path, text=text, label=None)[0]

    def _read(self, path: Any, **asked: Any) -> tuple[tables.Table, dict[str, Any]]:
        """A table and its columns: those asked for, or else those of training, if it has them."""
        trained = {role: getattr(self.config.data, role) for role in asked}
        names = [n for role in asked for n in as_names(asked[role] or trained[role])]
        table = path if isinstance(path, tables.Table) else tables.read(path, names)
        usable = {role: names if table.has(names) else None for role, names in trained.items()}
        return table, {role: asked[role] or usable[role] for role in asked}
