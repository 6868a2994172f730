"""What kinds of annotation a model learned from, and so what it can be asked."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from jaxsent.data.aspects import rows
from jaxsent.data.aspects.opinions import (
    NOT_MENTIONED,
    Annotations,
    Opinion,
    Review,
    opinions,
    sentences,
    standard,
)
from jaxsent.data.examples import Label
from jaxsent.data.labels import class_key
from jaxsent.data.tables.table import plain
from jaxsent.data.text import sentence_ends
from jaxsent.errors import UserError

_USUAL_SHARE, _SAMPLED = 0.9, 2000
TERMS_ONLY = "a model of terms cannot judge a category that the text does not name"


def category_key(name: str) -> str:
    return plain(name)


@dataclass(frozen=True)
class Scheme:
    classes: list[Label]
    terms: bool
    categories: list[str]
    linked: bool
    """Whether a term comes with its category."""
    by_sentence: bool
    """Whether most training texts were single sentences, so that reviews should be split."""
    usual: list[str]
    """The categories that nearly every review has as a whole."""

    @classmethod
    def of(cls, reviews: Sequence[Review], classes: list[Label], categories: list[str]) -> "Scheme":
        found = list(opinions(reviews))
        texts = [sentence.text.rstrip() for sentence in sentences(reviews)]
        texts = texts[:: len(texts) // _SAMPLED + 1]
        single = sum(all(end >= len(text) for end in sentence_ends(text)) for text in texts)
        summaries = [{o.category for o in r.summary} for r in reviews if r.summary is not None]
        counts = Counter(name for summary in summaries for name in summary)
        return cls(
            classes,
            terms=any(opinion.target for opinion in found),
            categories=categories,
            linked=any(opinion.target and opinion.category for opinion in found),
            by_sentence=2 * single > len(texts),
            usual=[c for c in categories if counts[c] > _USUAL_SHARE * len(summaries)],
        )

    @property
    def kind(self) -> str:
        """The value of `data.aspects` that gives this scheme's kinds of opinion."""
        return "both" if self.terms and self.categories else "terms" if self.terms else "categories"

    @functools.cached_property
    def _numbers(self) -> dict[str, int]:
        return {category_key(name): n for n, name in enumerate(self.categories, start=1)}

    @functools.cached_property
    def _classes(self) -> dict[object, int]:
        return {label_key(label): number for number, label in enumerate(self.classes)}

    def category_number(self, name: str | None) -> int:
        """From 1; 0 stands for none, and for one that training did not have."""
        return self._numbers.get(category_key(name), 0) if name else 0

    def class_number(self, label: Label | None) -> int:
        """-1 stands for none, and for one that training did not have."""
        return -1 if label is None else self._classes.get(label_key(label), -1)

    def spelled(self, opinion: Opinion) -> Opinion:
        """With its category and polarity as the training data spelled them."""
        category, label = (
            self.category_number(opinion.category),
            self.class_number(opinion.polarity),
        )
        return opinion._replace(
            category=self.categories[category - 1] if category else opinion.category,
            polarity=self.classes[label] if label >= 0 else opinion.polarity,
        )

    def check_labels(self, gold: Annotations) -> None:
        """A SemEval polarity that training lacked may occur, and counts as an error."""
        semeval = any(map(standard, self.classes))
        for sentence in sentences(gold.reviews):
            for label in (o.polarity for o in sentence.opinions if o.polarity is not None):
                if self.class_number(label) < 0 and not (semeval and standard(label)):
                    raise UserError(
                        f"{gold.name}, {'line' if gold.reviews[0].raw else 'sentence'} "
                        f"{sentence.id} has the label {label!r}, which is not among the training "
                        f"labels ({', '.join(map(repr, self.classes[:20]))}). Correct it."
                    )

    def annotations(self, given: rows.Rows) -> Annotations:
        """Labelled rows, read as this scheme's kind of aspect."""
        return rows.annotations(given, self.terms, self.category_number)

    def question(self, opinion: Opinion) -> Opinion:
        """An annotated opinion without its label. It has a note if this scheme cannot judge it."""
        able = (self.terms and opinion.target) or (self.categories and opinion.category)
        note = TERMS_ONLY if opinion.category else "a model of categories cannot judge a term"
        return Opinion(*opinion[:4], note="" if able else note)

    def interpret(self, text: str, asked: rows.Asked) -> list[Opinion]:
        """The opinions to judge for one aspect. One with a note is answered already."""
        name, span, category = asked
        spans = [span] if span else rows.occurrences(name, text) if name and self.terms else []
        if spans and (self.terms or category):
            return [Opinion(text[start:end], start, end, category) for start, end in spans]
        if span:
            raise UserError("This model judges categories, not spans. Give a category by name.")
        if not self.categories and not name:
            raise UserError(f"{TERMS_ONLY.capitalize()}. Train with data.aspects=categories.")
        if category and not (name and self.terms):
            return [Opinion(category=category)]
        if self.category_number(name) and not category:
            return [self.spelled(Opinion(category=name))]
        if not self.terms and rows.occurrences(str(name), text):
            return [Opinion(note="not one of this model's categories")]
        reason = "neither in the text nor one of this model's categories"
        reason = reason if self.categories else f"not in the text, and {TERMS_ONLY}"
        return [Opinion(category=category, polarity=NOT_MENTIONED, note=reason)]


def label_key(label: Label) -> object:
    return standard(label) or class_key(label)
