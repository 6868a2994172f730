"""Scoring a finished SemEval prediction, of either phase, from any system."""

import logging
from typing import Any

from jaxsent.data.aspects.opinions import (
    Annotations,
    Opinion,
    edited,
    opinions,
    respelled,
    standard,
)
from jaxsent.errors import UserError
from jaxsent.metrics import absa

log = logging.getLogger(__name__)


def _spelled(opinion: Opinion) -> Opinion:
    label = opinion.polarity
    return opinion._replace(polarity=standard(label) or (label and str(label).casefold()))


def score(gold: Annotations, predicted: Annotations) -> dict[str, Any]:
    """Each score for which both files have something. Polarity needs an answer for each aspect."""
    gold, predicted = respelled(gold, _spelled), respelled(predicted, _spelled)
    scores: dict[str, Any] = {}
    if gold.isolated and (kinds := {own.target is None for own in opinions(predicted.reviews)}):
        kept = edited(gold.reviews, lambda own: own if (own.target is None) in kinds else None)
        gold = gold._replace(reviews=kept)
    summed = any(review.summary for review in predicted.reviews)
    if any(opinions(gold.reviews)) and (any(opinions(predicted.reviews)) or not summed):
        if all(len(wanted) == len(own) for wanted, own in absa.paired(gold, predicted)):
            scores |= absa.polarity(gold, predicted)
        else:
            log.info("Polarity is not scored, as the opinions are not the gold file's own.")
        scores |= {f"{name}_f1": own.f1 for name, own in absa.extraction(gold, predicted).items()}
    if summed and any(review.summary for review in gold.reviews):
        match = absa.review_categories(gold, predicted)
        scores["review_category_f1"] = match.f1
        if match.matches == match.gold:
            scores["review_accuracy"] = absa.review_polarity(gold, predicted)["accuracy"]
    if not scores:
        raise UserError(
            f"{predicted.name} and {gold.name} have no kind of opinion in common. Give the "
            "predictions first, at the gold file's level: sentences, or reviews with --summary."
        )
    return scores
