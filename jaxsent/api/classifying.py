"""A model that gives each text one label."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent.api.model import Model
from jaxsent.data import examples, labels, tables
from jaxsent.data.dataset import Labelled
from jaxsent.data.tables.table import Columns
from jaxsent.metrics import classification

_ROWS_AT_ONCE = 20_000


class ClassifierModel(Model):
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
        return self._evaluate(examples.from_lists("texts", texts, labels))

    def predict_file(self, path: str | Path, text: Columns = None) -> tables.Table:
        table, texts = self._texts(path, text)
        return table.with_fields(self.predict(texts))

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        table, columns = self._read(path, text=text, label=label)
        return self._evaluate(examples.from_table(table, **columns))

    def score(self, gold: Labelled) -> dict[str, Any]:
        predicted = self._classify(gold.texts)[0].argmax(axis=1)
        return classification.scores(predicted, gold.labels, [str(label) for label in self.labels])

    def _evaluate(self, gold: examples.Examples) -> dict[str, Any]:
        kept = gold.labelled()
        scores = self.score(Labelled(kept.texts, labels.encode(kept, self.labels)))
        return scores | {"skipped": len(gold) - len(kept)}

    def _classify(
        self, texts: Sequence[str]
    ) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        logits, notes = [np.zeros((0, len(self.labels)))], []
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            own_logits, own_notes = self._loaded(texts[start : start + _ROWS_AT_ONCE])
            logits.append(own_logits)
            notes += own_notes
        return np.exp(classification.log_probabilities(np.concatenate(logits))), notes
