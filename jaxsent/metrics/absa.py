"""SemEval's scores for aspects, by the rules of the official scorers.

One rule is stricter than theirs: the gold file decides which sentences count, and a prediction
that lacks one is refused.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsent.data.aspects.opinions import Annotations, Opinion, Sentence, opinions, sentences
from jaxsent.errors import UserError
from jaxsent.metrics import classification

Pairs = list[tuple[Sequence[Opinion], Sequence[Opinion]]]
"""Gold and predicted opinions, for each sentence or review."""
_UNANSWERED = "no answer"


class Match(NamedTuple):
    matches: int
    predicted: int
    gold: int

    @property
    def f1(self) -> float:
        return 2 * self.matches / max(self.predicted + self.gold, 1)


def _categories(items: Sequence[Opinion]) -> Iterable[Hashable]:
    return {item.category for item in items if item.category}


def _terms(items: Sequence[Opinion]) -> Iterable[Hashable]:
    return {(item.target, item.start, item.end) for item in items if item.target}


def _spans(items: Sequence[Opinion]) -> Iterable[Hashable]:
    return {item.span for item in items if item.target}


def _pairs(items: Sequence[Opinion]) -> Iterable[Hashable]:
    return [(item.category, item.start, item.end) for item in items]


def _tuples(items: Sequence[Opinion]) -> Iterable[Hashable]:
    return [(item.category, item.start, item.end, item.polarity) for item in items]


def _match(pairs: Pairs, identify: Callable[[Sequence[Opinion]], Iterable[Hashable]]) -> Match:
    counted = [(Counter(identify(gold)), Counter(identify(own))) for gold, own in pairs]
    return Match(
        sum((gold & own).total() for gold, own in counted),
        sum(own.total() for _, own in counted),
        sum(gold.total() for gold, _ in counted),
    )


def _numbered(keys: Iterable[Hashable]) -> Iterator[Hashable]:
    """Ids that repeat are told apart by their order."""
    seen: Counter[Hashable] = Counter()
    for key in keys:
        seen[key] += 1
        yield key, seen[key]


def paired(gold: Annotations, predicted: Annotations) -> Pairs:
    """Sentences pair by position in 2014, and by review and sentence id since."""

    def keyed(found: Annotations) -> dict[Hashable, Sentence]:
        ids = (None if gold.isolated else (r.id, s.id) for r in found.reviews for s in r.sentences)
        return dict(zip(_numbered(ids), sentences(found.reviews), strict=True))

    answers, pairs = keyed(predicted), []
    for key, sentence in keyed(gold).items():
        if sentence.in_scope and key not in answers:
            raise UserError(
                f"{predicted.name} lacks sentence {sentence.id} of {gold.name}. Include every "
                "sentence, even those with no opinion."
            )
        if sentence.in_scope:
            pairs.append((sentence.opinions, answers[key].opinions))
    return pairs


def extraction(gold: Annotations, predicted: Annotations) -> dict[str, Match]:
    """Slot 1 as `category`, slot 2 as `target`, slots 1&2 as `pair`, and those with polarity as
    `tuple`, each if the gold file has such annotation."""
    pairs, found = paired(gold, predicted), list(opinions(gold.reviews))
    rules: dict[str, Any] = {}
    if any(item.category for item in found):
        rules["category"] = _categories
    if any(item.target for item in found):
        rules["target"] = _terms if gold.isolated else _spans
    if any(item.category and item.target for item in found):
        rules |= {"pair": _pairs, "tuple": _tuples}
    return {name: _match(pairs, rule) for name, rule in rules.items()}


def _by_identity(gold: Sequence[Opinion], own: Sequence[Opinion]) -> list[tuple[Opinion, Any]]:
    wanted, given = ({item[:4]: item for item in side} for side in (gold, own))
    return [(item, given[key].polarity if key in given else None) for key, item in wanted.items()]


def _by_position(gold: Sequence[Opinion], own: Sequence[Opinion]) -> list[tuple[Opinion, Any]]:
    return [(item, own[k].polarity if k < len(own) else None) for k, item in enumerate(gold)]


def _label_scores(answers: list[tuple[Opinion, Any]], classes: Sequence[Any]) -> dict[str, Any]:
    gold = [item.polarity for item, _ in answers]
    own = [_UNANSWERED if answer is None else answer for _, answer in answers]
    numbers = {label: n for n, label in enumerate(dict.fromkeys([*classes, *gold, *own]))}
    predicted, labels = (np.array([numbers[label] for label in side]) for side in (own, gold))
    return classification.scores(predicted, labels, [str(label) for label in numbers])


def _accuracy(answers: list[tuple[Opinion, Any]]) -> float:
    return sum(item.polarity == answer for item, answer in answers) / len(answers)


def polarity(
    gold: Annotations, predicted: Annotations, classes: Sequence[Any] = ()
) -> dict[str, Any]:
    """Slot 3. Opinions pair by term or category in 2014, and by order since.

    `mixed_accuracy` is over the sentences whose opinions disagree, which need the aspect.
    """
    align, answers, mixed = _by_identity if gold.isolated else _by_position, [], []
    for pair in paired(gold, predicted):
        own = [(item, answer) for item, answer in align(*pair) if item.polarity is not None]
        answers += own
        for of_terms in (True, False) if gold.isolated else (None,):
            kind = [one for one in own if of_terms in (None, one[0].target is not None)]
            mixed += kind if len({item.polarity for item, _ in kind}) > 1 else []
    if not answers:
        raise UserError(f"{gold.name} has no labelled opinion that can be scored.")
    scores = _label_scores(answers, classes)
    if mixed:
        scores |= {"mixed_accuracy": _accuracy(mixed), "mixed_rows": len(mixed)}
    for name, of_terms in (("term", True), ("category", False)) if gold.isolated else ():
        if kind := [one for one in answers if bool(one[0].target) == of_terms]:
            scores[f"{name}_accuracy"] = _accuracy(kind)
    return scores


def _summaries(gold: Annotations, predicted: Annotations) -> Pairs:
    wanted, answers = (
        dict(zip(_numbered(review.id for review in side.reviews), side.reviews, strict=True))
        for side in (gold, predicted)
    )
    wanted = {key: review for key, review in wanted.items() if review.summary is not None}
    if missing := [review.id for key, review in wanted.items() if key not in answers]:
        raise UserError(f"{predicted.name} lacks review {missing[0]} of {gold.name}. Include it.")
    return [(review.summary or (), answers[key].summary or ()) for key, review in wanted.items()]


def review_categories(gold: Annotations, predicted: Annotations) -> Match:
    return _match(_summaries(gold, predicted), _categories)


def review_polarity(
    gold: Annotations, predicted: Annotations, classes: Sequence[Any] = ()
) -> dict[str, Any]:
    answers = [one for pair in _summaries(gold, predicted) for one in _by_identity(*pair)]
    if not (answers := [one for one in answers if one[0].polarity is not None]):
        raise UserError(f"{gold.name} has no labelled opinion that can be scored.")
    return _label_scores(answers, classes)
