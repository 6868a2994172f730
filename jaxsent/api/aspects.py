"""A model that judges the aspects of a text, and may also find them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxsent.api.model import Model
from jaxsent.data import examples, tables
from jaxsent.data.aspects import dataset, rows, semeval_xml
from jaxsent.data.aspects.opinions import (
    NOT_MENTIONED,
    Annotations,
    Opinion,
    Review,
    Sentence,
    check_offsets,
    edited,
    opinions,
    raw_review,
    sentences,
)
from jaxsent.data.tables.table import Columns
from jaxsent.errors import UserError
from jaxsent.methods.aspect import scoring
from jaxsent.methods.aspect.analyst import Analyst

_REVIEWS_AT_ONCE = 4000
Record = dict[str, Any]


class _Request(NamedTuple):
    """Reviews to work on. With `given`, their opinions are the ones to judge."""

    found: Annotations
    given: bool
    names: list[list[str | None]] | None = None
    """What the user called each opinion, row by row."""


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
        return self._records(self._request(checked, asked), summary)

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
        records = self._records(request, summary)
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
        if not request.given:
            request = request._replace(found=found._replace(reviews=self._split(found.reviews)))
        reviews = edited(
            [review for own, _ in self._run(request, summary) for review in own],
            lambda o: None if summary or o.polarity in (None, NOT_MENTIONED) else o,
        )
        unlinked = scheme.terms and not scheme.linked and not summary
        isolated = (
            unlinked
            if any(r.raw for r in found.reviews)
            else found.isolated and not scheme.linked and not summary
        )
        targets = scheme.terms or any(opinion.target for opinion in opinions(reviews))
        return semeval_xml.render(Annotations(found.name, reviews, isolated), targets)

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
        if not (self._loaded.reader.finds_categories and scheme.by_sentence):
            gold = dataset.sentence_level(gold)
        kind = "both" if self._loaded.finds and scheme.kind == "categories" else scheme.kind
        gold, dropped = dataset.narrow(gold, kind, data.polarities)  # type: ignore[attr-defined]
        scheme.check_labels(gold)
        return self.score(gold) | {"skipped": sum(dropped.values()), "dropped": dropped}

    def _rows(self, table: tables.Table, columns: dict[str, Any], labelled: bool) -> rows.Rows:
        texts = examples.from_table(table, columns["text"], columns.get("label"), labelled=labelled)
        wanted = bool(self._loaded.scheme.categories)
        return rows.from_table(table, texts, columns["aspect"], columns["category"], wanted)

    def _open(
        self,
        path: str | Path,
        text: Columns,
        aspect: str | None,
        category: str | None,
        aspects: Sequence[str] | None,
        summary: bool,
    ) -> tuple[tables.Table, _Request]:
        if aspects and (aspect or category):
            raise UserError("Give --aspects for every row, or a column of them, but not both.")
        given = bool(aspect or category) or not (self._loaded.finds or aspects)
        if semeval_xml.named(path):
            return self._open_xml(path, given, aspects, summary)
        table, columns = self._read(path, text=text, aspect=aspect, category=category)
        texts = examples.from_table(table, columns["text"], labelled=False)
        asked = rows.from_lists(texts, [list(aspects)] * len(texts)) if aspects else None
        return table, self._request(texts, self._rows(table, columns, False) if given else asked)

    def _open_xml(
        self, path: str | Path, given: bool, aspects: Sequence[str] | None, summary: bool
    ) -> tuple[tables.Table, _Request]:
        """The table has a row for each sentence, or for each review if they are to be summed up."""
        found, scheme = semeval_xml.read(path), self._loaded.scheme
        if given and not summary:
            check_offsets(found := dataset.sentence_level(found))
        cells = [[r.id, s.id, s.text] for r in found.reviews for s in r.sentences]
        if summary:
            cells = [[r.id, "", "\n".join(s.text for s in r.sentences)] for r in found.reviews]
        table = tables.Table(
            found.name, ["review_id", "sentence_id", "text"], cells, [0] * len(cells)
        )
        if aspects:
            texts = examples.from_table(table, "text", labelled=False)
            return table, self._request(texts, rows.from_lists(texts, [list(aspects)] * len(texts)))
        return table, _Request(
            found._replace(reviews=edited(found.reviews, scheme.question)), given
        )

    def _request(self, texts: examples.Examples, asked: rows.Rows | None) -> _Request:
        reviews, names = [], []
        for row, text in enumerate(texts.texts):
            own = asked.asked[row] if asked and text.strip() else []
            found = [(a.name, o) for a in own for o in self._loaded.scheme.interpret(text, a)]
            reviews.append(raw_review(str(row), text, [opinion for _, opinion in found]))
            names.append([name for name, _ in found])
        return _Request(Annotations(texts.name, reviews), asked is not None, names)

    def _split(self, reviews: Sequence[Review]) -> list[Review]:
        """Raw reviews as the sentences that the model reads."""
        if not any(review.raw for review in reviews):
            return list(reviews)
        passages = self._loaded.passages(reviews)
        return [
            Review(
                review.id,
                [
                    Sentence(f"{review.id}:{k}", passages.texts[p])
                    for k, p in enumerate(passages.of(n))
                ],
            )
            for n, review in enumerate(reviews)
        ]

    def _run(self, request: _Request, summary: bool) -> Iterator[tuple[list[Review], list[str]]]:
        """Some answered reviews at a time, with a note for each of their sentences."""
        analyst, every = self._loaded, request.found.reviews
        if summary and not analyst.reader.finds_categories:
            raise UserError("Only a model that finds categories can sum up a review. Train absa.")
        if summary and request.given and any(review.summary is None for review in every):
            raise UserError(
                "A summary covers the categories that the model finds. Give no aspects."
            )
        if not (request.given or analyst.finds):
            raise UserError(
                "This model judges the aspects that it is given. Give aspects= with one for each "
                "text, or train absa, which finds them."
            )
        for start in range(0, len(every), _REVIEWS_AT_ONCE):
            reviews = every[start : start + _REVIEWS_AT_ONCE]
            if request.given and not summary:
                # Annotated XML names only the categories that are there.
                yield analyst.judge(reviews, screen=request.names is not None), []
                continue
            found, notes = analyst.find_with_notes(reviews)
            if summary:
                found = analyst.summarise(found, reviews if request.given else None)
            yield [r if summary else r._replace(summary=None) for r in found], notes

    def _records(self, request: _Request, summary: bool) -> list[Record]:
        records: list[Record] = []
        row = 0
        for reviews, notes in self._run(request, summary):
            units: Any = sentences(reviews)
            if summary:
                notes = notes if len(notes) == len(reviews) else []
                units = (
                    Sentence(r.id, "".join(s.text for s in r.sentences), r.summary or ())
                    for r in reviews
                )
            for number, (_, text, found, _) in enumerate(units):
                names = (
                    request.names[row] if request.given and request.names else [None] * len(found)
                )
                own = [self._record(row, text, *pair) for pair in zip(found, names, strict=True)]
                reason = "no aspect given" if request.given else "no opinion found"
                note = "; ".join(filter(None, (notes[number] if notes else "", reason)))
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
    return scoring.compare(*map(semeval_xml.read, (gold, predicted)))
