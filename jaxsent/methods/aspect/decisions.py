"""From a reader's probabilities to opinions, and from a review's opinions to its summary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxsent.data.aspects.opinions import (
    CONFLICT,
    NEGATIVE,
    POSITIVE,
    Opinion,
    Span,
    standard,
)
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.methods.aspect.reader import Detection
from jaxsent.metrics.classification import log_probabilities

OUTSIDE, BEGIN, INSIDE = range(3)
# The share of a term's probability at which it takes a second category.
_SECOND_CATEGORY = 0.35
# The weight, in opinions, of a review's general tone in each of its categories.
_TONE = 0.5


@dataclass(frozen=True)
class Thresholds:
    """Chosen on dev."""

    category: float = 0.5
    term: float = 0.5
    """For a word's probability of being in a term."""
    absent: float = 0.0
    """Below this probability, a category that the user asks about is not mentioned."""
    context: float = 0.0
    """The weight of the neighbouring sentences' polarity."""
    conflict: float = 0.25
    """A review's praise and blame conflict when they differ by less than this many opinions."""


def tag_spans(tags: Sequence[int]) -> list[tuple[int, int]]:
    """Ranges of words. B always opens a term, and so does an I that has none to continue."""
    spans: list[tuple[int, int]] = []
    for position, tag in enumerate(tags):
        if tag == INSIDE and spans and spans[-1][1] == position:
            spans[-1] = spans[-1][0], position + 1
        elif tag != OUTSIDE:
            spans.append((position, position + 1))
    return spans


def whole_compound(text: str, span: Span) -> Span:
    """A term that stops at the hyphen of "D-link" takes the other half."""
    start, end = span
    if text[start] == "-":
        start -= len(re.search(r"\w*\Z", text[:start])[0])  # type: ignore[index]
    if text[end - 1] == "-":
        end += len(re.match(r"\w*", text[end:])[0])  # type: ignore[index]
    return start, end


def extract(
    found: Detection, linked: bool, thresholds: Thresholds
) -> list[tuple[Span | None, int]]:
    """Terms with their category numbers, then the categories that no term took."""
    present = found.categories >= thresholds.category
    pairs: list[tuple[Span | None, int]] = []
    if found.tags is not None and found.offsets is not None:
        inside = 1 - found.tags[:, OUTSIDE] >= thresholds.term
        tags = np.where(inside, BEGIN + found.tags[:, BEGIN:].argmax(axis=1), OUTSIDE)
        for first, stop in tag_spans(tags.tolist()):
            span = int(found.offsets[first, 0]), int(found.offsets[stop - 1, 1])
            if not linked or found.links is None:
                pairs.append((span, 0))
                continue
            logits = found.links[first:stop].mean(axis=0) + np.log(found.categories + 1e-9)
            shares = np.exp(log_probabilities(logits[None])[0])
            chosen = (shares == shares.max()) | (present & (shares >= _SECOND_CATEGORY))
            pairs += [(span, number + 1) for number in np.flatnonzero(chosen).tolist()]
    taken = {category for _, category in pairs}
    return pairs + [(None, n) for n in (np.flatnonzero(present) + 1).tolist() if n not in taken]


def summarise(
    found: Sequence[Opinion],
    categories: Sequence[str | None],
    tone: Float[np.ndarray, " classes"],
    scheme: Scheme,
    thresholds: Thresholds,
) -> list[Opinion]:
    """A review's polarity on each category, by adding up its opinions' probabilities."""
    poles = [scheme.class_number(name) for name in (POSITIVE, NEGATIVE)]
    conflict = next((label for label in scheme.classes if standard(label) == CONFLICT), CONFLICT)
    summary = []
    for category in categories:
        own = [o.probabilities for o in found if o.category == category and o.probabilities]
        votes = np.array(own).reshape(-1, len(tone)).sum(axis=0)
        total = votes + _TONE * tone
        label = scheme.classes[int(total.argmax())]
        if (
            min(poles) >= 0
            and votes[poles].min() >= 0.5
            and np.ptp(total[poles]) < thresholds.conflict
        ):
            label = conflict
        shares = (total / total.sum()).tolist()
        summary.append(Opinion(category=category, polarity=label, probabilities=shares))
    return summary
