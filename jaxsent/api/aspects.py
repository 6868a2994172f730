"""A model that judges the aspects of a text, and may also find them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent.api import aspect_requests as requests
from jaxsent.api import streaming
from jaxsent.api.aspect_requests import Request
from jaxsent.api.model import Model, Outcomes, Record, placed, rehearsed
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
from jaxsent.data.tables.reading import Parts
from jaxsent.data.tables.table import Columns, as_names
from jaxsent.data.text import portions
from jaxsent.errors import UserError
from jaxsent.files import atomic
from jaxsent.methods.aspect import analysis, scoring
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import CHARACTERS_AT_ONCE, Query
from jaxsent.methods.aspect.topics import survey
from jaxsent.metrics import calibration, submission
from jaxsent.report import sections
from jaxsent.report.attention import AttentionMaps

log = logging.getLogger(__name__)
_LEAST_SIZE = 20


class AspectModel(Model):
    _loaded: Analyst

    def predict(
        self,
        texts: Iterable[str | None],
        aspects: Iterable[Any] | None = None,
        categories: Iterable[str | None] | None = None,
        *,
        summary: bool = False,
        topics: Sequence[str] | None = None,
    ) -> list[Record]:
        """A record for each opinion, in order, and one for a text that has none.

        `aspects` has an item for each text: a term or category, a (start, end) pair, or a list of
        those. `categories` gives each text's terms a category. With neither, the model finds the
        opinions. With `summary`, it gives one for each category of a text as a whole.
        `topics` are aspects to judge in every text, as `--aspects` gives them.
        """
        checked = examples.from_lists("texts", texts)
        given = aspects is not None or categories is not None
        if topics is not None:
            if given:
                raise UserError("Give topics= for every text, or aspects= for each, but not both.")
            return self._records(self._everywhere(checked, topics, summary))
        asked = rows.from_lists(checked, aspects, categories) if given else None
        return self._records(requests.of_texts(self._loaded.scheme, checked, asked, summary))

    def _everywhere(self, texts: examples.Examples, names: Sequence[str], summary: bool) -> Request:
        scheme = self._loaded.scheme
        if self._loaded.matcher:
            return requests.about(requests.of_texts(scheme, texts, None, summary), names)
        return requests.of_texts(scheme, texts, requests.everywhere(texts, names), summary)

    @placed
    def term_vectors(self, terms: Sequence[str]) -> Float[np.ndarray, "terms dim"]:
        if not self._loaded.matcher:
            return super().term_vectors(terms)
        return self._loaded.matcher.embed([*terms, "."])[:-1]

    @placed
    def explain(
        self, texts: Iterable[str | None], aspects: Iterable[Any] | None = None
    ) -> AttentionMaps:
        """Each opinion of `predict`, with the attention that its aspect drew."""
        checked = examples.from_lists("texts", texts).texts
        asked = [
            (record, checked[record["row"]])
            for record in self.predict(checked, aspects)
            if record["passage"]
        ]
        queries = []
        for number, (record, text) in enumerate(asked):
            span = None
            if record["start"] is not None and self._loaded.scheme.terms:
                shift = text.rfind(record["passage"], 0, record["start"] + len(record["passage"]))
                span = record["start"] - shift, record["end"] - shift
            category = self._loaded.scheme.category_number(record["category"])
            queries.append(Query(number, span, category))
        passages = [record["passage"] for record, _ in asked]
        maps = [sections.Example({"row": str(row)}, {}) for row in range(len(checked))]
        verdicts = self._loaded.reader.judge(passages, queries) if asked else []
        for (record, _), verdict in zip(asked, verdicts, strict=True):
            if verdict.attention is None:
                return super().explain(checked)
            label, views = record["predicted_label"], maps[record["row"]].views
            title = f"{', '.join(filter(None, (record['aspect'], record['category'])))}: {label}"
            title += f", at {record['start']}" * (title in views)
            views[title] = [analysis.line(verdict.attention(), record[f"p_{label}"])]
        return AttentionMaps(maps)

    def predict_file(
        self,
        path: str | Path,
        out: str | Path | None,
        text: Columns = None,
        *,
        embed: bool = False,
        **options: Any,
    ) -> int:
        """Either file may also be SemEval XML, which is held in memory whole."""
        out = Path(out).expanduser() if out else None
        as_xml = bool(out and out.suffix.lower() == ".xml")
        if embed or not (as_xml or semeval_xml.named(path)):
            return super().predict_file(path, out, text, embed=embed, **options)
        if out:
            tables.check_destination(out, path, (".xml",))
        if semeval_xml.named(path):
            table, request = self._ask_xml(path, **options)
        else:
            table = self._read(path, text=text, label=None)[0]
            request = self._ask(table, text, **options)
        if not (out and as_xml):
            return streaming.write(Parts.of(table), lambda _: self._records(request), out)
        with atomic(out) as draft:
            draft.write_bytes(self._xml(request))
        log.info("Wrote %s.", out)
        return len(table.rows)

    def predict_rows(
        self,
        table: tables.Table,
        text: Columns = None,
        *,
        aspect: str | None = None,
        category: str | None = None,
        aspects: Sequence[str] | None = None,
        summary: bool = False,
    ) -> list[Record]:
        """`aspect` and `category` name columns, and `aspects` are judged in every row."""
        request = self._ask(table, text, aspect, category, aspects, summary)
        return [own | {"row": table.first + own["row"]} for own in self._records(request)]

    @placed
    def _xml(self, request: Request) -> bytes:
        """The opinions, but for those that were left unscored."""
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
        texts = examples.from_table(table, columns["text"], columns["label"])
        return self._evaluate(self._rows(table, columns, texts))

    @placed
    def score(self, gold: Annotations) -> dict[str, Any]:
        scores = scoring.score(self._loaded, gold)
        if outcomes := self._outcomes(gold):
            scores["calibration"] = calibration.scores(*outcomes, self.temperature)
        return scores

    def rehearse(self, gold: Annotations, turn: int) -> int:
        some = rehearsed([own for own in sentences(gold.reviews) if own.opinions], turn)
        asked = [own.opinions[0].span or own.opinions[0].category for own in some]
        self.predict([own.text for own in some], None if self._loaded.finds else asked)
        return len(some)

    def _outcomes(self, gold: Annotations) -> Outcomes | None:
        pairs = scoring.outcomes(self._loaded, gold)
        shares, labels = (np.array([pair[n] for pair in pairs]) for n in range(2))
        return (_logits(shares), labels) if pairs else None

    def _evaluate(self, source: dataset.Source) -> dict[str, Any]:
        scheme, data = self._loaded.scheme, self.config.data
        gold = source if isinstance(source, Annotations) else scheme.annotations(source)
        gold = gold if self._loaded.sums_up else dataset.sentence_level(gold)
        gold, dropped = dataset.narrow(gold, scheme.kind, data.polarities)  # type: ignore[attr-defined]
        scheme.check_labels(gold)
        return self.score(gold) | {"skipped": sum(dropped.values()), "dropped": dropped}

    def _rows(
        self, table: tables.Table, columns: dict[str, Any], texts: examples.Examples
    ) -> rows.Rows:
        wanted = bool(self._loaded.scheme.categories)
        rest = table.without(as_names(columns["text"]) + as_names(columns["label"]))
        return rows.from_table(rest, texts, columns["aspect"], columns["category"], wanted)

    def _given(self, column: str | None, aspects: Sequence[str] | None) -> bool:
        """Whether the file holds the aspects to judge."""
        if aspects and column:
            raise UserError("Give --aspects for every row, or a column of them, but not both.")
        return bool(column) or not (self._loaded.finds or aspects)

    def _ask_xml(
        self,
        path: str | Path,
        aspect: str | None = None,
        category: str | None = None,
        aspects: Sequence[str] | None = None,
        summary: bool = False,
    ) -> tuple[tables.Table, Request]:
        given = self._given(aspect or category, aspects)
        if aspects and self._loaded.matcher:
            table, request = requests.of_xml(self._loaded.scheme, path, False, None, summary)
            return table, requests.about(request, aspects)
        return requests.of_xml(self._loaded.scheme, path, given, aspects, summary)

    def _ask(
        self,
        table: tables.Table,
        text: Columns,
        aspect: str | None = None,
        category: str | None = None,
        aspects: Sequence[str] | None = None,
        summary: bool = False,
    ) -> Request:
        given = self._given(aspect or category, aspects)
        if summary and (aspect or category):
            raise UserError("A summary covers the categories that the model finds. Name no column.")
        columns = self._columns(table, text=text, label=None, aspect=aspect, category=category)
        texts = examples.from_table(table, columns["text"], labelled=False)
        if aspects:
            return self._everywhere(texts, aspects, summary)
        asked = self._rows(table, columns, texts) if given and not summary else None
        return requests.of_texts(self._loaded.scheme, texts, asked, summary)

    def _run(
        self, request: Request, split: bool = False
    ) -> Iterator[tuple[list[Review], list[str]]]:
        """Some answered reviews at a time, with any notes on their sentences.

        With `split`, raw reviews come back as the sentences in which opinions were sought.
        """
        analyst, every = self._loaded, request.found.reviews
        if request.summary and not (request.given or analyst.reader.finds_categories):
            raise UserError(
                "Only a model that finds categories can sum up a review. Train aspects."
            )
        if not (request.given or analyst.finds):
            raise UserError(
                "This model judges the aspects that it is given. Give aspects= with one for each "
                "text, or train aspects, which finds them."
            )
        sizes = [_LEAST_SIZE + sum(len(s.text) for s in review.sentences) for review in every]
        # Less than a reader takes at once, so that finding and judging meet the same texts.
        for part in portions(sizes, CHARACTERS_AT_ONCE // 2):
            reviews = every[part.start : part.stop]
            if request.topics:
                yield (
                    survey(
                        analyst, [own._replace(summary=None) for own in reviews], request.topics
                    ),
                    [],
                )
                continue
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

    @placed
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
        shares: Sequence[Any] = [None] * len(self.labels)
        if opinion.probabilities:
            logits = _logits(np.array([opinion.probabilities]))
            shares = calibration.probabilities(logits, self.temperature)[0].tolist()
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


def _logits(shares: Float[np.ndarray, "rows classes"]) -> Float[np.ndarray, "rows classes"]:
    return np.log(np.maximum(shares, 1e-300))


def score_xml(predicted: str | Path, gold: str | Path) -> dict[str, Any]:
    """Score any system's SemEval XML."""
    return submission.score(*map(semeval_xml.read, (gold, predicted)))
