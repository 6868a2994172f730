"""A trained model: predict, evaluate, save and load."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent import engine, methods
from jaxsent.api import storage
from jaxsent.config import loading
from jaxsent.data import examples, labels, tables
from jaxsent.data.dataset import Labelled
from jaxsent.data.tables.table import Columns, as_names
from jaxsent.errors import UserError
from jaxsent.metrics import classification

_ROWS_AT_ONCE = 20_000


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
        self.folder: Path | None = None
        self._stored = stored
        self._classifier = method.load(self.config, stored.saved)

    def predict(self, texts: Iterable[str | None]) -> list[dict[str, Any]]:
        """For each text, in order: `predicted_label`, a `p_<label>` for each class, and `note`.

        An empty text is left unscored, with None in every field but the note.
        """
        checked = examples.from_lists("texts", texts).texts
        fields = ["predicted_label", *(f"p_{label}" for label in self.labels), "note"]
        records = [dict.fromkeys(fields[:-1]) | {"note": "empty text"} for _ in checked]
        rows = [row for row, text in enumerate(checked) if text.strip()]
        probabilities, notes = self._classify([checked[row] for row in rows])
        for row, own, note in zip(rows, probabilities.tolist(), notes, strict=True):
            values = self.labels[own.index(max(own))], *own, note
            records[row] = dict(zip(fields, values, strict=True))
        return records

    def evaluate(self, texts: Iterable[str | None], labels: Iterable[Any]) -> dict[str, Any]:
        """Accuracy, macro-F1 and more. Rows with no text or no label count as `skipped`."""
        return self._evaluate(examples.from_lists("texts", texts, labels))

    def predict_file(self, path: str | Path, text: Columns = None) -> tables.Table:
        """The file's table with the fields of `predict` appended."""
        table, text, _ = self._read(path, text, None)
        return table.with_fields(
            self.predict(examples.from_table(table, text, labelled=False).texts)
        )

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        return self._evaluate(examples.from_table(*self._read(path, text, label)))

    def save(self, folder: str | Path) -> None:
        """Write a self-contained model into a new or empty folder."""
        storage.write(Path(folder).expanduser(), self._stored)

    def _read(
        self, path: str | Path, text: Columns, label: str | None
    ) -> tuple[tables.Table, Columns, str | None]:
        """A table and its columns: those asked for, or else those of training, if it has them."""
        trained = self.config.data
        table = tables.read(path, as_names(text or trained.text) + as_names(label or trained.label))
        text = text or (trained.text if table.has(trained.text) else None)
        return table, text, label or (trained.label if table.has(trained.label) else None)

    def _evaluate(self, gold: examples.Examples) -> dict[str, Any]:
        kept = gold.labelled()
        scores = score(self, Labelled(kept.texts, labels.encode(kept, self.labels)))
        return scores | {"skipped": len(gold) - len(kept)}

    def _classify(
        self, texts: Sequence[str]
    ) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        logits, notes = [np.zeros((0, len(self.labels)))], []
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            own_logits, own_notes = self._classifier(texts[start : start + _ROWS_AT_ONCE])
            logits.append(own_logits)
            notes += own_notes
        return np.exp(classification.log_probabilities(np.concatenate(logits))), notes


def score(model: Model, gold: Labelled) -> dict[str, Any]:
    predicted = model._classify(gold.texts)[0].argmax(axis=1)
    return classification.scores(predicted, gold.labels, [str(label) for label in model.labels])


def load(folder: str | Path) -> Model:
    """Open a saved model, given its folder or the run folder that holds it."""
    folder = Path(folder).expanduser()
    for place in (folder, folder / "model"):
        if (place / storage.MANIFEST).is_file():
            engine.use_compilation_cache()
            return Model(storage.read(place))
    raise UserError(
        f"There is no model in {folder}: {storage.MANIFEST} is missing. "
        "Give the folder of a finished run, or one written by Model.save."
    )
