"""What every trained model can do. A subclass for each task predicts and evaluates."""

import contextlib
import dataclasses
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float, Int

from jaxsent import methods
from jaxsent.api import hub, identity, remote, streaming
from jaxsent.config import loading
from jaxsent.data import examples, tables
from jaxsent.data.tables.reading import Parts
from jaxsent.data.tables.table import Columns, as_names
from jaxsent.engine.inference import Placement
from jaxsent.errors import UserError
from jaxsent.methods import storage
from jaxsent.metrics import calibration
from jaxsent.report.attention import AttentionMaps

F = TypeVar("F", bound=Callable[..., Any])
Record = dict[str, Any]
Outcomes = tuple[Float[np.ndarray, "rows classes"], Int[np.ndarray, " rows"]]
"""Logits, and the labels that they should give."""
_EMBEDDED_AT_ONCE, _REHEARSED, _CALIBRATION = 5000, 400, "calibration.json"


def rehearsed(rows: Sequence[Any], turn: int) -> list[Any]:
    """Always the same rows, in a new order at each turn, since a model may keep its last."""
    some = list(rows[:: -(-len(rows) // _REHEARSED)])
    return some[turn % len(some) :] + some[: turn % len(some)]


def placed(method: F) -> F:
    """Marks the methods that compute, so that they use the model's device and batch size."""

    @functools.wraps(method)
    def on_device(self: "Model", *arguments: Any, **options: Any) -> Any:
        with self._placement.active():
            return method(self, *arguments, **options)

    return on_device  # type: ignore[return-value]


class Model:
    """Made by `jaxsent.fit` or `jaxsent.load`. Threads may share one, and it can be pickled.

    `labels` are the classes as the training data spelled them. After `fit`, `metrics` holds the
    contents of `metrics.json`, and `folder` is the run folder if there is one.
    """

    def __init__(self, stored: storage.Stored, placement: Placement | None = None) -> None:
        method = methods.get(stored.config["method"])
        self.config = loading.build(method.config, stored.config)
        self.labels = stored.labels
        self.metrics: dict[str, Any] = {}
        self.folder: Any = None
        self._stored, self._placement = stored, placement or Placement()
        with self._placement.active():
            self._loaded: Any = method.load(self.config, stored.saved)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"metrics": self.metrics, "folder": self.folder}
        return type(self), (self._stored, self._placement), state

    def predict(self, texts: Iterable[str | None]) -> list[Record]:
        """The fields that the `predict` command adds, in the order of `texts`."""
        raise NotImplementedError

    def evaluate(self, texts: Iterable[str | None], labels: Iterable[Any]) -> dict[str, Any]:
        """Accuracy, macro-F1 and more. Rows that cannot be scored count as `skipped`."""
        raise NotImplementedError

    def explain(self, texts: Iterable[str | None]) -> AttentionMaps:
        """The texts, shaded by the model's attention. A notebook shows the result."""
        raise UserError(
            "This model has no attention to show. hatn, atae_lstm, absa and aspects have."
        )

    def predict_file(
        self,
        path: str | Path,
        out: str | Path | None,
        text: Columns = None,
        *,
        embed: bool = False,
        **options: Any,
    ) -> int:
        """Do what the `predict` command does, and say how many rows it wrote.

        An `out` of None is standard output. `options` are those of `predict_rows`.
        """
        out = Path(out).expanduser() if out else None
        if out:
            tables.check_destination(out, path)
        add = self.embed_rows if embed else self.predict_rows
        with self.scan(path, text, streaming.PART_ROWS) as parts:
            return streaming.write(parts, lambda part: add(part, text, **options), out)

    def predict_rows(self, table: tables.Table, text: Columns = None) -> list[Record]:
        """The records of `predict`, for some of a file's rows."""
        return self.predict(self._texts(table, text))

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        raise NotImplementedError

    def embed(self, texts: Iterable[str | None]) -> Float[np.ndarray, "rows width"]:
        """A vector for each text, and zeros for an empty one."""
        return self._embed(examples.from_lists("texts", texts).texts)[0]

    def embed_rows(self, table: tables.Table, text: Columns = None) -> list[Record]:
        """For each row: `embedding_0`, `embedding_1` and so on, and a `note`."""
        vectors, notes = self._embed(texts := self._texts(table, text))
        fields = [f"embedding_{n}" for n in range(vectors.shape[1])]
        return [
            (dict(zip(fields, vector, strict=True)) if own.strip() else dict.fromkeys(fields))
            | {"note": note}
            for own, vector, note in zip(
                texts, vectors.astype(float).round(6).tolist(), notes, strict=True
            )
        ]

    @placed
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

    def term_vectors(self, terms: Sequence[str]) -> Float[np.ndarray, "terms dim"]:
        """By which a report groups terms."""
        raise UserError("This model cannot group terms by meaning. One of aspects can.")

    def score(self, gold: Any) -> dict[str, Any]:
        """The scores of a split that the task's loader made."""
        raise NotImplementedError

    def rehearse(self, gold: Any, turn: int) -> int:
        """Predict some of such a split, for a benchmark, and say how many texts."""
        return len(self.predict(rehearsed(gold.texts, turn)))

    def _outcomes(self, gold: Any) -> Outcomes | None:
        """None for a model that gives no probabilities."""
        return None

    @property
    def temperature(self) -> float:
        """What the logits are divided by. It is 1 for a model that was never calibrated."""
        stored = self._stored.saved.files.get(_CALIBRATION)
        return json.loads(stored)["temperature"] if stored else 1.0

    def calibrate(self, dev: Any, share: Callable[[Callable[[], Any]], Any]) -> None:
        """Fit the temperature. `share` runs a function on one host, and gives all its result."""
        if temperature := share(lambda: (own := self._outcomes(dev)) and calibration.fit(*own)):
            file = {_CALIBRATION: json.dumps({"temperature": temperature}).encode()}
            saved = dataclasses.replace(self._stored.saved, files=self._stored.saved.files | file)
            self._stored = self._stored._replace(saved=saved)

    def save(self, folder: str | Path) -> None:
        """Write a self-contained model into a new or empty folder."""
        if remote.is_remote(folder):
            raise UserError(
                "save takes a local folder. To keep a model in a bucket, give fit out=."
            )
        storage.write(Path(folder).expanduser(), self._stored)

    def export(self, folder: str | Path) -> None:
        """Write a fine-tuned encoder in the Hub's layout, into a new or empty folder."""
        if remote.is_remote(folder):
            raise UserError("export takes a local folder.")
        hub.write(Path(folder).expanduser(), self._stored, self.temperature)

    def digest(self) -> str:
        """Equal for models with the same settings and weights."""
        return identity.digest(storage.contents(self._stored)[0])

    @contextlib.contextmanager
    def scan(self, path: str | Path, text: Columns, size: int) -> Iterator[Parts]:
        """A file's rows, in parts of up to `size`."""
        with tables.scan(path, self._names(text=text, label=None), size) as parts:
            yield parts

    def _texts(self, table: tables.Table, text: Columns) -> list[str]:
        return examples.from_table(table, **self._columns(table, text=text), labelled=False).texts

    def _names(self, **asked: Any) -> list[str]:
        return [
            n for role in asked for n in as_names(asked[role] or getattr(self.config.data, role))
        ]

    def _columns(self, table: tables.Table, **asked: Any) -> dict[str, Any]:
        """The columns that were asked for, or else those of training, if the table has them."""
        trained = {role: getattr(self.config.data, role) for role in asked}
        usable = {role: names if table.has(names) else None for role, names in trained.items()}
        return {role: asked[role] or usable[role] for role in asked}

    def _read(self, path: str | Path, **asked: Any) -> tuple[tables.Table, dict[str, Any]]:
        table = tables.read(path, self._names(**asked))
        return table, self._columns(table, **asked)
