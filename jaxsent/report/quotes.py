"""Quoted rows, and those whose text says the opposite of their stars."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from jaxsent.data import stars

_LISTED, _CHARACTERS = 30, 500


@dataclass(frozen=True)
class Quote:
    where: str
    text: str
    predicted: str
    probability: float
    stars: float | None = None
    aspect: str = ""


def shortened(quote: Quote) -> Quote:
    text = quote.text.strip()
    return replace(quote, text=text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS))


def contradictions(
    reviews: Sequence[Sequence[Quote]], polarity: Mapping[str, int], kind: str
) -> dict[str, Any]:
    """A review has a quote for each of its opinions, and counts if all go against its stars."""
    rated = [own for own in reviews if own and own[0].stars]
    found = [
        max(own, key=lambda quote: quote.probability)
        for own in rated
        if all(stars.contradicts(quote.stars, polarity.get(quote.predicted)) for quote in own)
    ]
    found.sort(key=lambda quote: -quote.probability)
    caption = (
        f"Of {len(rated):,} {kind} with stars, {len(found):,} read as negative with more than "
        "three stars, or as positive with fewer. Either the stars or the model is wrong."
    ) + f" These are the {_LISTED} surest." * (len(found) > _LISTED)
    return {
        "kind": "quotes",
        "title": "Text that contradicts its stars",
        "caption": caption,
        "entries": [asdict(shortened(quote)) for quote in found[:_LISTED]],
    }
