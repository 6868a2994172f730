"""A model that judges the aspects of a text, and may also find them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxsent.api import aspect_requests as requests
from jaxsent.api.aspect_requests import Request
from jaxsent.api.model import Model
from jaxsent.data import examples, tables
from jaxsent.data.aspects import dataset, rows, semeval_xml
from jaxsent.data.aspects.opinions import (
    NOT_MENTIONED,
    Annotations,
    Opinion,
    Review,
    as_one_text,
    check_offsets,
    edited,
    opinions,
    sentences,
)
from jaxsent.data.tables.table import Columns, as_names
from jaxsent.errors import UserError
from jaxsent.methods.aspect import scoring
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.metrics import submission

_REVIEWS_AT_ONCE = 4000
Record = dict[str, Any]


class AspectModel(Model):
    _loaded: Analyst

    def predict(
        self,
        texts: Iterable[str | None],
        aspects: Iterable[Any] | None = None,
        categories: Iterable[str | None] | None = None,
        *,
        summary: bool = False,
    ) -> list[Record]:
        """A record for each opinion, in order, and one for a text that has none.

        `aspects` has an item for each text: a term or category, a (start, end) pair, or a list of
        those. `categories` gives each text's terms a category. With neither, the model finds the
        opinions. With `summary`, it gives one for each category of a text as a whole.
        """
        checked = examples.from_lists("texts", texts)
        given = aspects is not None or categories is not None
        asked = rows.from_lists(checked, aspects, categories) if given else None
        return self._records(requests.of_texts(self._loaded.scheme, checked, asked, summary))

    def predict_file(
        self,
        path: str | Path,
        text: Columns = None,
        *,
        aspect: str | None = None,
        category: str | None = None,
        aspects: Sequence[str] | None = None,
        summary: bool = False,
    ) -> tables.Table:
        """The file's table with a row for each record of `predict`.

        `aspect` and `category` name columns, and `aspects` are judged in every row.
        """
        table, request = self._open(path, text, aspect, category, aspects, summary)
        records = self._records(request)
        return table.take([record["row"] for record in records]).with_fields(records)

    def predict_xml(
        self,
        path: str | Path,
        text: Columns = None,
        *,
        aspect: str | None = None,
        category: str | None = None,
        aspects: Sequence[str] | None = None,
        summary: bool = False,
    ) -> bytes:
        """The same opinions as SemEval XML, but for those that were left unscored."""
        _, request = self._open(path, text, aspect, category, aspects, summary)
        found, scheme = request.found, self._loaded.scheme
        raw = any(review.raw for review in found.reviews)
        reviews = [review for own, _ in self._run(request, split=raw) for review in own]
        reviews = edited(reviews, lambda o: None if o.polarity in (None, NOT_MENTIONED) else o)
        isolated = (scheme.terms if raw else found.isolated) and not request.summary
        targets = scheme.terms or any(opinion.target for opinion in opinions(reviews))
        return semeval_xml.render(
            Annotations(found.name, reviews, isolated and not scheme.linked), targets
        )

    def evaluate(
        self,
        texts: Iterable[str | None],
        labels: Iterable[Any],
        aspects: Iterable[Any] | None = None,
    ) -> dict[str, Any]:
        return self._evaluate(rows.labelled("texts", texts, labels, aspects))

    def evaluate_file(
        self,
        path: str | Path,
        text: Columns = None,
        label: str | None = None,
        *,
        aspect: str | None = None,
        category: str | None = None,
    ) -> dict[str, Any]:
        if semeval_xml.named(path):
            check_offsets(found := semeval_xml.read(path))
            return self._evaluate(found)
        table, columns = self._read(path, text=text, label=label, aspect=aspect, category=category)
        return self._evaluate(self._rows(table, columns, labelled=True))

    def score(self, gold: Annotations) -> dict[str, Any]:
        return scoring.score(self._loaded, gold)

    def _evaluate(self, source: dataset.Source) -> dict[str, Any]:
        scheme, data = self._loaded.scheme, self.config.data
        gold = source if isinstance(source, Annotations) else scheme.annotations(source)
        gold = gold if self._loaded.sums_up else dataset.sentence_level(gold)
        gold, dropped = dataset.narrow(gold, scheme.kind, data.polarities)  # type: ignore[attr-defined]
        scheme.check_labels(gold)
        return self.score(gold) | {"skipped": sum(dropped.values()), "dropped": dropped}

    def _rows(self, table: tables.Table, columns: dict[str, Any], labelled: bool) -> rows.Rows:
        texts = examples.from_table(table, columns["text"], columns["label"], labelled=labelled)
        wanted = bool(self._loaded.scheme.categories)
        rest = table.without(as_names(columns["text"]) + as_names(columns["label"]))
        return rows.from_table(rest, texts, columns["aspect"], columns["category"], wanted)

    def _open(
        self,
        path: str | Path,
        text: Columns,
        aspect: str | None,
        category: str | None,
        aspects: Sequence[str] | None,
        summary: bool,
    ) -> tuple[tables.Table, Request]:
        if aspects and (aspect or category):
            raise UserError("Give --aspects for every row, or a column of them, but not both.")
        given = bool(aspect or category) or not (self._loaded.finds or aspects)
        scheme = self._loaded.scheme
        if not isinstance(path, tables.Table) and semeval_xml.named(path):
            return requests.of_xml(scheme, path, given, aspects, summary)
        table, columns = self._read(path, text=text, label=None, aspect=aspect, category=category)
        texts = examples.from_table(table, columns["text"], labelled=False)
        asked = requests.everywhere(texts, aspects) if aspects else None
        asked = self._rows(table, columns, labelled=False) if given and not summary else asked
        if summary and (aspect or category):
            raise UserError("A summary covers the categories that the model finds. Name no column.")
        return table, requests.of_texts(scheme, texts, asked, summary)

    def _run(
        self, request: Request, split: bool = False
    ) -> Iterator[tuple[list[Review], list[str]]]:
        """Some answered reviews at a time, with any notes on their sentences.

        With `split`, raw reviews come back as the sentences in which opinions were sought.
        """
        analyst, every = self._loaded, request.found.reviews
        if request.summary and not (request.given or analyst.reader.finds_categories):
            raise UserError("Only a model that finds categories can sum up a review. Train absa.")
        if not (request.given or analyst.finds):
            raise UserError(
                "This model judges the aspects that it is given. Give aspects= with one for each "
                "text, or train absa, which finds them."
            )
        for start in range(0, len(every), _REVIEWS_AT_ONCE):
            reviews = every[start : start + _REVIEWS_AT_ONCE]
            if split and not request.given:
                reviews = analyst.passages(reviews).as_sentences(reviews)
            if request.summary:
                yield analyst.summaries(reviews, request.given), []
                continue
            reviews = [review._replace(summary=None) for review in reviews]
            # Annotated XML names only the categories that are there, so it needs no screening.
            screen = request.names is not None
            yield (
                (analyst.judge(reviews, screen), [])
                if request.given
                else analyst.find_with_notes(reviews)
            )

    def _records(self, request: Request) -> list[Record]:
        records: list[Record] = []
        row, reason = 0, "no aspect given" if request.given else "no opinion found"
        for reviews, notes in self._run(request):
            units = sentences(map(as_one_text, reviews) if request.summary else reviews)
            for number, (_, text, found, _) in enumerate(units):
                names = request.names[row] if request.names else [None] * len(found)
                own = [self._record(row, text, *pair) for pair in zip(found, names, strict=True)]
                note = "; ".join(filter(None, (*notes[number : number + 1], reason)))
                empty = Opinion(note=note if text.strip() else "empty text")
                records += own or [self._record(row, text, empty, None)]
                row += 1
        return records

    def _record(self, row: int, text: str, opinion: Opinion, name: str | None) -> Record:
        start, end = opinion.span or (None, None)
        shares: Sequence[Any] = opinion.probabilities or [None] * len(self.labels)
        unplaced = name if opinion.category is None or opinion.probabilities is None else None
        return {
            "row": row,
            "aspect": text[start:end] if opinion.span else unplaced,
            "category": opinion.category,
            "start": start,
            "end": end,
            "predicted_label": opinion.polarity,
            **{f"p_{label}": share for label, share in zip(self.labels, shares, strict=True)},
            "passage": text[slice(*opinion.passage)] if opinion.passage else None,
            "note": opinion.note,
        }


def score_xml(predicted: str | Path, gold: str | Path) -> dict[str, Any]:
    """Score any system's SemEval XML."""
    return submission.score(*map(semeval_xml.read, (gold, predicted)))
