"""The report's heat maps: one sentence, under the attention that each of its aspects draws."""

from typing import Any

import numpy as np

from jaxsent.data.aspects.opinions import Annotations, Sentence, sentences
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import Query
from jaxsent.metrics.classification import log_probabilities
from jaxsent.report import sections as parts

_EXAMPLES, _ASPECTS, _READABLE_CHARACTERS = 8, 4, 110


def line(words: list[tuple[str, float]], probability: float) -> parts.Line:
    """Each word is shaded by its share of the greatest attention."""
    peak = max([1e-9, *(weight for _, weight in words)])
    shaded = [parts.Word(word, round(weight / peak, 3)) for word, weight in words]
    return parts.Line(round(probability, 3), shaded)


def sections(analyst: Analyst, gold: Annotations, caption: str = "") -> list[dict[str, Any]]:
    """Sentences whose aspects disagree come first. The choice does not look at the predictions."""

    def rank(sentence: Sentence) -> tuple[bool, int]:
        polarities = {opinion.polarity for opinion in sentence.opinions} - {None}
        return len(polarities) < 2, abs(len(sentence.text) - _READABLE_CHARACTERS)

    short = (s for s in sentences(gold.reviews) if s.opinions and 0 < len(s.text) <= 2000)
    chosen, scheme = sorted(short, key=rank)[:_EXAMPLES], analyst.scheme
    asked = [(n, own) for n, sentence in enumerate(chosen) for own in sentence.opinions[:_ASPECTS]]
    queries = [Query(n, own.span, scheme.category_number(own.category)) for n, own in asked]
    verdicts = analyst.reader.judge([own.text for own in chosen], queries) if asked else []
    examples = [parts.Example({"Sentence": sentence.id}, {}) for sentence in chosen]
    for (number, opinion), verdict in zip(asked, verdicts, strict=True):
        if verdict.attention is None:
            return []
        shares = np.exp(log_probabilities(verdict.logits[None])[0])
        aspect = ", ".join(filter(None, (opinion.target, opinion.category)))
        title = f"{aspect}: {scheme.classes[int(shares.argmax())]}"
        title += f" (labelled {opinion.polarity})" * (opinion.polarity is not None)
        views = examples[number].views
        title += f", at {opinion.start}" * (title in views)
        views[title] = [line(verdict.attention(), float(shares.max()))]
    explained = (
        "A word's shade is its attention for that aspect, as a share of the greatest. The bar is "
        f"the probability of the predicted label. {caption}"
    )
    return [parts.attention_maps("Attention by aspect", explained.strip(), examples)] * bool(asked)
