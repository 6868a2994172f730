"""A model that gives each text one label."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent.api.model import Model, Outcomes, Record, placed
from jaxsent.data import examples, labels, stars
from jaxsent.data.dataset import Labelled
from jaxsent.data.tables.table import Columns
from jaxsent.metrics import calibration, classification
from jaxsent.report import sections
from jaxsent.report.attention import AttentionMaps
from jaxsent.report.quotes import Quote, contradictions

_ROWS_AT_ONCE, _MOST_RATED = 20_000, 5000


class ClassifierModel(Model):
    def predict(self, texts: Iterable[str | None]) -> list[Record]:
        """For each text, in order: `predicted_label`, a `p_<label>` for each class, and `note`.

        An empty text is left unscored, with None in every field but the note.
        """
        checked = examples.from_lists("texts", texts).texts
        fields = ["predicted_label", *(f"p_{label}" for label in self.labels), "note"]
        records = [dict.fromkeys(fields[:-1]) | {"note": "empty text"} for _ in checked]
        rows = [row for row, text in enumerate(checked) if text.strip()]
        logits, notes = self._classify([checked[row] for row in rows])
        shares = calibration.probabilities(logits, self.temperature).tolist()
        for row, own, note in zip(rows, shares, notes, strict=True):
            values = self.labels[own.index(max(own))], *own, note
            records[row] = dict(zip(fields, values, strict=True))
        return records

    @placed
    def explain(self, texts: Iterable[str | None]) -> AttentionMaps:
        checked = examples.from_lists("texts", texts).texts
        if not (attention := getattr(self._loaded, "attention", None)):
            return super().explain(checked)
        maps = []
        for record, views in zip(self.predict(checked), attention(checked), strict=True):
            facts = {"note": record["note"]} if record["note"] else {}
            if (label := record["predicted_label"]) is not None:
                facts = {"predicted": f"{label}, {record[f'p_{label}']:.1%}"} | facts
            maps.append(sections.Example(facts, views))
        return AttentionMaps(maps)

    def evaluate(self, texts: Iterable[str | None], labels: Iterable[Any]) -> dict[str, Any]:
        return self._evaluate(examples.from_lists("texts", texts, labels))

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        table, columns = self._read(path, text=text, label=label)
        return self._evaluate(examples.from_table(table, **columns))

    def score(self, gold: Labelled) -> dict[str, Any]:
        logits, names = self._outcomes(gold)[0], [str(label) for label in self.labels]
        found = classification.scores(logits.argmax(axis=1), gold.labels, names)
        recalls = [own["recall"] for own in found["classes"].values() if own["rows"]]
        return found | {
            "balanced_accuracy": sum(recalls) / len(recalls),
            "calibration": calibration.scores(logits, gold.labels, self.temperature),
        }

    def contradictions(self, rated: examples.Examples) -> dict[str, Any]:
        """The report's section on the training rows that read as the opposite of their stars."""
        rows = rated.labelled_rows()
        some = rated.take(rows[:: -(-len(rows) // _MOST_RATED)])
        quotes = [
            Quote(
                some.where(row).removeprefix(f"{some.name}, "),
                some.texts[row],
                str(label := record["predicted_label"]),
                record[f"p_{label}"],
                stars.rating(some.labels[row]),
            )
            for row, record in enumerate(self.predict(some.texts))
        ]
        polarity = {str(label): own for label, own in stars.polarities(self.labels).items()}
        return contradictions([[own] for own in quotes], polarity, "training rows")

    def _outcomes(self, gold: Labelled) -> Outcomes:
        return self._classify(gold.texts)[0], gold.labels

    def _evaluate(self, gold: examples.Examples) -> dict[str, Any]:
        kept = stars.as_classes(gold, self.labels, self.config.data.stars).labelled()
        scores = self.score(Labelled(kept.texts, labels.encode(kept, self.labels)))
        return scores | {"skipped": len(gold) - len(kept)}

    @placed
    def _classify(
        self, texts: Sequence[str]
    ) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        logits, notes = [np.zeros((0, len(self.labels)))], []
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            own_logits, own_notes = self._loaded(texts[start : start + _ROWS_AT_ONCE])
            logits.append(own_logits)
            notes += own_notes
        return np.concatenate(logits), notes
