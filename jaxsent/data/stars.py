"""Ratings of one to five stars, and the polarity that they and some words stand for."""

import dataclasses
import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

from jaxsent.data.examples import Examples, Label
from jaxsent.data.labels import class_key
from jaxsent.errors import UserError

log = logging.getLogger(__name__)
POLARITIES = {"negative": -1, "neutral": 0, "positive": 1}
_WORDS = POLARITIES | {"neg": -1, "bad": -1, "neu": 0, "ok": 0, "pos": 1, "good": 1}
_RATING = re.compile(
    r"(\d(?:[.,]\d+)?)(?: ?(?:/|out of|of) ?5(?:\.0)?)?(?:[ -]?(?:stars?|[★⭐*]))?"
)
_DRAWN = re.compile("([★⭐*]+)☆*")


def rating(label: Any) -> float | None:
    """Reads 4, 4.5, "4 stars", "4/5", "4.0 out of 5 stars" and ★★★★☆."""
    text = " ".join(str(label).replace("\ufe0f", "").casefold().split())
    if number := _RATING.fullmatch(text):
        value = float(number[1].replace(",", "."))
    else:
        value = len(drawn[1]) if (drawn := _DRAWN.fullmatch(text)) else 0
    return value if 1 <= value <= 5 else None


def are_stars(labels: Iterable[Any]) -> bool:
    """With none above three, the numbers are more likely those of classes."""
    values = [rating(label) for label in set(labels) - {None}]
    return all(values) and any(value > 3 for value in values if value)


def polarities(classes: Sequence[Label]) -> dict[Label, int]:
    """-1, 0 or 1, for those of the classes that are stars or such words as "good"."""
    if are_stars(classes):
        return {own: _side(rating(own) or 3) for own in classes}
    keys = {own: class_key(own)[1] for own in classes}
    if set(keys.values()) in ({0, 1}, {-1, 1}, {-1, 0, 1}):
        return {own: int(key) or -(len(keys) == 2) for own, key in keys.items()}
    return {own: _WORDS[key] for own, key in keys.items() if isinstance(key, str) and key in _WORDS}


def _side(stars: float) -> int:
    return (stars > 3) - (stars < 3)


def contradicts(stars: float | None, polarity: int | None) -> bool:
    return _side(stars or 3) * (polarity or 0) < 0


def to_polarity(found: Examples, three: str) -> Examples:
    """Below three stars is negative and above it positive. `three` is a polarity, or "skip"."""
    names = {-1: "negative", 0: None if three == "skip" else three, 1: "positive"}
    mapped: dict[Label | None, Label | None] = {None: None}
    for row, label in enumerate(found.labels):
        if label is None or label in mapped:
            continue
        if value := rating(label):
            mapped[label] = names[_side(value)]
        elif class_key(label)[1] in POLARITIES:
            mapped[label] = label
        else:
            raise UserError(
                f"{found.where(row)} has the label {label!r}, but data.stars takes one to five "
                "stars. Correct it, or leave it blank."
            )
    return dataclasses.replace(found, labels=[mapped[label] for label in found.labels])


def as_classes(gold: Examples, classes: Sequence[Label], three: str | None) -> Examples:
    """Gold labels for a model with these `classes`, which was trained with `data.stars=three`."""
    keys = {class_key(label)[1] for label in classes}
    if not three and keys <= set(POLARITIES) and are_stars(gold.labels):
        three = "neutral" if "neutral" in keys else "skip"
        log.info("%s has stars, which are read as with data.stars=%s.", gold.name, three)
    return to_polarity(gold, three) if three else gold
