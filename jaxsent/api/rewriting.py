"""A model that rewrites texts to have the other sentiment."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsent.api.model import Model, Record, placed, rehearsed
from jaxsent.data import examples, labels, stars, tables
from jaxsent.data.rewriting import dataset, outputs
from jaxsent.data.rewriting.dataset import Gold
from jaxsent.data.tables.table import Columns
from jaxsent.errors import UserError
from jaxsent.methods.rewrite.rewriter import Rewriter

_ROWS_AT_ONCE = 10_000


class RewritingModel(Model):
    _loaded: Rewriter

    @property
    def rewriter(self) -> Rewriter:
        return self._loaded

    @placed
    def predict(
        self, texts: Iterable[str | None], to: Any = None, strength: float | None = None
    ) -> list[Record]:
        """For each text, in order: its `rewrite` in the class `to`, and a `note`.

        `strength` takes the place of the config's `rewrite.strength`.
        """
        rewriter = self._loaded if strength is None else self._loaded.at(strength)
        keys = [labels.class_key(label) for label in self.labels]
        if to is None or labels.class_key(to) not in keys:
            first, second = self.labels
            raise UserError(
                f"Say which class to rewrite to: --to {first} or --to {second}, or to= in Python."
            )
        checked, wanted = (
            examples.from_lists("texts", texts).texts,
            keys.index(labels.class_key(to)),
        )
        records = []
        for start in range(0, len(checked), _ROWS_AT_ONCE):
            some = checked[start : start + _ROWS_AT_ONCE]
            rewrites = rewriter(some, np.full(len(some), wanted))
            verdicts = self._loaded.judge.classes([own.text for own in rewrites])
            for text, own, verdict in zip(some, rewrites, verdicts, strict=True):
                flags = {
                    "mostly unknown words": own.unknown,
                    "unchanged": own.text == text,
                    f"failed: does not read as {self.labels[wanted]}": verdict != wanted,
                }
                note = "; ".join(note for note, flag in flags.items() if flag)
                records.append(
                    {"rewrite": own.text, "note": note}
                    if text.strip()
                    else {"rewrite": None, "note": "empty text"}
                )
        return records

    def predict_rows(
        self,
        table: tables.Table,
        text: Columns = None,
        *,
        to: Any = None,
        strength: float | None = None,
    ) -> list[Record]:
        return self.predict(self._texts(table, text), to, strength)

    def evaluate(
        self,
        texts: Iterable[str | None],
        labels: Iterable[Any],
        rewrites: Sequence[str] | None = None,
        references: Sequence[Sequence[str]] = (),
    ) -> dict[str, Any]:
        """Score each text turned into the other class, by this model or as given in `rewrites`."""
        return self._evaluate(examples.from_lists("texts", texts, labels), rewrites, references)

    def evaluate_file(
        self,
        path: str | Path,
        text: Columns = None,
        label: str | None = None,
        *,
        outputs_file: str | Path | None = None,
    ) -> dict[str, Any]:
        """`path` may also name a benchmark, for its test set."""
        if name := outputs.benchmark_name(path):
            found, references = (
                dataset.benchmark(name, "evaluation", "test"),
                dataset.references(name),
            )
        else:
            table, columns = self._read(path, text=text, label=label)
            found, references = examples.from_table(table, **columns), outputs.references(table)
        return self._evaluate(
            found, outputs.read(outputs_file) if outputs_file else None, references
        )

    def score(self, gold: Any) -> dict[str, Any]:
        rewrites = self._loaded(gold.texts, 1 - gold.labels)
        return self._loaded.judge.scores(gold, [own.text for own in rewrites])

    def rehearse(self, gold: Any, turn: int) -> int:
        return len(self.predict(rehearsed(gold.texts, turn), self.labels[0]))

    @placed
    def _evaluate(
        self,
        found: examples.Examples,
        rewrites: Sequence[str] | None,
        references: Sequence[Sequence[str]],
    ) -> dict[str, Any]:
        given = None if rewrites is None else examples.from_lists("rewrites", rewrites).texts
        references = [examples.from_lists("references", own).texts for own in references]
        if any(len(own) != len(found) for own in (*references, found if given is None else given)):
            raise UserError(
                f"{found.name} has {len(found):,} rows. Give a rewrite for each, in order."
            )
        found = stars.as_classes(found, self.labels, self.config.data.stars)
        rows, kept = found.labelled_rows(), found.labelled()
        gold = Gold(
            kept.texts,
            labels.encode(kept, self.labels),
            [[own[n] for n in rows] for own in references],
        )
        if given is None:
            return self.score(gold) | {"skipped": len(found) - len(kept)}
        own_outputs = [given[n] for n in rows]
        return self._loaded.judge.scores(gold, own_outputs) | {"skipped": len(found) - len(kept)}
