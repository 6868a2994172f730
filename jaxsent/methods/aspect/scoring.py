"""An analyst's scores against gold reviews, and the thresholds that those on dev choose."""

import dataclasses
import itertools
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsent.data.aspects.dataset import AspectData, sentence_level
from jaxsent.data.aspects.opinions import (
    Annotations,
    Opinion,
    edited,
    only_summarised,
    opinions,
    replaced,
    respelled,
)
from jaxsent.methods.aspect import analysis
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import Reader
from jaxsent.methods.base import Saved, Trained
from jaxsent.metrics import absa

_CATEGORY, _TERM = np.arange(2, 15) / 20, (0.3, 0.4, 0.5, 0.6, 0.7)
_CONTEXT, _CONFLICT = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0), (0.1, 0.25, 0.5)
# The share of dev's categories that `Thresholds.absent` may call not mentioned.
_MISSED = 0.05


def _judged(analyst: Analyst, gold: Annotations) -> Annotations:
    asked = edited(gold.reviews, lambda opinion: Opinion(*opinion[:4]))
    return gold._replace(reviews=analyst.judge(asked))


def _extraction(analyst: Analyst, gold: Annotations, found: Annotations) -> dict[str, float]:
    terms, categories = analyst.reader.finds_terms, analyst.reader.finds_categories
    able = {"category": categories, "target": terms}
    matches = absa.extraction(gold, found).items()
    linked = terms and categories and analyst.scheme.linked
    return {f"{name}_f1": match.f1 for name, match in matches if able.get(name, linked)}


def score(analyst: Analyst, gold: Annotations) -> dict[str, Any]:
    """Polarity on the gold aspects, then whatever else both the reader and the gold file allow."""
    scheme, sums_up = analyst.scheme, analyst.sums_up
    gold = respelled(gold if sums_up else sentence_level(gold), scheme.spelled)
    scores: dict[str, Any] = {}
    if not only_summarised(gold.reviews):
        scores |= absa.polarity(gold, _judged(analyst, gold), scheme.classes)
    if not analyst.finds:
        return scores
    found = gold._replace(reviews=analyst.find(gold.reviews))
    scores |= _extraction(analyst, gold, found)
    if sums_up and any(review.summary for review in gold.reviews):
        own, asked = (
            gold._replace(reviews=analyst.summarise(found.reviews, reviews))
            for reviews in (None, gold.reviews)
        )
        labels = absa.review_polarity(gold, asked, scheme.classes)
        scores = (scores or labels) | {
            "review_category_f1": absa.review_categories(gold, own).f1,
            "review_accuracy": labels["accuracy"],
        }
    return scores


def tuned(analyst: Analyst, dev: Annotations, context: bool = False) -> Analyst:
    """Choose the thresholds. With `context`, that includes the weight of neighbouring sentences."""

    def changed(**values: float) -> Analyst:
        thresholds = dataclasses.replace(analyst.thresholds, **values)
        return dataclasses.replace(analyst, thresholds=thresholds)

    dev = respelled(dev, analyst.scheme.spelled)
    if context:
        analyst = min((changed(context=own) for own in _CONTEXT), key=lambda one: _loss(one, dev))
    if not analyst.finds:
        return analyst
    passages = analyst.passages(edited(dev.reviews, lambda _: None))
    found = list(analyst.reader.detect(passages.texts))

    def merit(candidate: Analyst) -> tuple[float, float]:
        reviews = replaced(dev.reviews, candidate.extract(passages, found)[0])
        scores = _extraction(candidate, dev, dev._replace(reviews=reviews))
        own = candidate.thresholds
        # Among equals, the nearest to one half.
        return sum(scores.values()), -abs(own.category - 0.5) - abs(own.term - 0.5)

    pairs = itertools.product(_CATEGORY.tolist(), _TERM if analyst.reader.finds_terms else [0.5])
    analyst = max((changed(category=category, term=term) for category, term in pairs), key=merit)
    present = [
        max(float(found[passage].categories[category - 1]) for passage in passages.of(number))
        for number, own in enumerate(s.opinions for r in dev.reviews for s in r.sentences)
        for opinion in own
        if analyst.reader.finds_categories
        and (category := analyst.scheme.category_number(opinion.category))
    ]
    if present:
        absent = min(round(float(np.quantile(present, _MISSED)), 4), analyst.thresholds.category)
        analyst = changed(absent=absent)
    if analyst.sums_up and any(review.summary for review in dev.reviews):
        reviews = analyst.find(dev.reviews)

        def accuracy(candidate: Analyst) -> float:
            summed = dev._replace(reviews=candidate.summarise(reviews, dev.reviews))
            return absa.review_polarity(dev, summed)["accuracy"]

        analyst = max((changed(conflict=margin) for margin in _CONFLICT), key=accuracy)
    return analyst


def trained(
    reader: Reader, data: AspectData, saved: Saved, summary: dict[str, Any], context: bool = True
) -> Trained:
    """The end of a method: its reader's thresholds join what it `saved`."""
    analyst = tuned(Analyst(reader, data.scheme), data.dev, context)
    return Trained(
        Saved(saved.weights, saved.files | analyst.files()),
        summary | {"thresholds": vars(analyst.thresholds)},
        sections=lambda test: analysis.sections(analyst, test or data.dev),  # type: ignore[arg-type]
    )


def outcomes(analyst: Analyst, gold: Annotations) -> list[tuple[Sequence[float], int]]:
    """The probabilities for each gold opinion that has a known class, with that class."""
    pairs = zip(opinions(gold.reviews), opinions(_judged(analyst, gold).reviews), strict=True)
    return [
        (own.probabilities, label)
        for wanted, own in pairs
        if own.probabilities and (label := analyst.scheme.class_number(wanted.polarity)) >= 0
    ]


def _loss(analyst: Analyst, gold: Annotations) -> float:
    losses = [-np.log(shares[label] + 1e-9) for shares, label in outcomes(analyst, gold)]
    return statistics.fmean(losses or [0])
