"""A model that reads a text into vectors, and writes it out again."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxsent.api.model import Model, Record, placed
from jaxsent.data import examples, paragraphs, tables
from jaxsent.data.tables.table import Columns
from jaxsent.data.text import offsets
from jaxsent.errors import UserError

_ROWS_AT_ONCE, _WIDEST_BEAM = 5000, 16


def _checked(beam: int) -> int:
    if beam not in range(1, _WIDEST_BEAM + 1):
        raise UserError(f"The beam must be a whole number from 1 to {_WIDEST_BEAM}, not {beam!r}.")
    return int(beam)


class AutoencoderModel(Model):
    @placed
    def predict(self, texts: Iterable[str | None], beam: int = 1) -> list[Record]:
        """For each text, in order: its `reconstruction`, and a `note`. A `beam` of 1 is greedy."""
        checked, beam = examples.from_lists("texts", texts).texts, _checked(beam)
        records = [{"reconstruction": None, "note": "empty text"} for _ in checked]
        filled = [row for row, text in enumerate(checked) if text.strip()]
        for start in range(0, len(filled), _ROWS_AT_ONCE):
            rows = filled[start : start + _ROWS_AT_ONCE]
            found = self._loaded([checked[row] for row in rows], beam)
            for row, output, note in zip(rows, *found, strict=True):
                records[row] = {"reconstruction": output, "note": note}
        return records

    def predict_rows(
        self, table: tables.Table, text: Columns = None, *, beam: int = 1
    ) -> list[Record]:
        return self.predict(self._texts(table, text), beam)

    @placed
    def evaluate(
        self, texts: Iterable[str | None], labels: Any = None, beam: int = 1
    ) -> dict[str, Any]:
        """ROUGE, BLEU and coherence over the texts' paragraphs. It needs no labels."""
        whole = paragraphs.of_one_domain(examples.from_lists("texts", texts))
        gold = paragraphs.passages(whole, self.config.data.max_words)  # type: ignore[attr-defined]
        if not gold.texts:
            raise UserError("There is no text to score. Check the text column.")
        skipped = sum(not offsets(text, marks=True) for text in whole.texts)
        return self._loaded.score(gold, _checked(beam)) | {"skipped": skipped}

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None, *, beam: int = 1
    ) -> dict[str, Any]:
        return self.evaluate(self._texts(self._read(path, text=text)[0], text), beam=beam)

    def score(self, gold: paragraphs.Passages) -> dict[str, Any]:
        return self._loaded.score(gold)
