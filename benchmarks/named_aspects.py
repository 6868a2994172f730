"""Aspects known only by name: `python -m benchmarks.named_aspects RUN --json FILE`.

RUN is a run of `aspects` on restaurants. It is asked about the hotels' and laptops' test reviews,
with the plain names of their entities. The baseline finds each name or its plural in a sentence,
and takes that sentence's sentiment from DistilBERT tuned on SST-2.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.rewriting import DISTILBERT
from jaxsent import api
from jaxsent.data.aspects.opinions import NOT_MENTIONED, Sentence, opinions
from jaxsent.data.builtin import semeval_sets
from jaxsent.files import write_json
from jaxsent.metrics.absa import Match
from jaxsent.report import terms

NAMES = {
    "semeval15_hotels": {
        "room": "ROOMS#",
        "amenities": "ROOMS_AMENITIES#",
        "facilities": "FACILITIES#",
        "service": "SERVICE#",
        "location": "LOCATION#",
        "food": "FOOD_DRINKS#",
        "price": "#PRICES",
    },
    "semeval16_laptops": {
        "battery": "BATTERY#",
        "display": "DISPLAY#",
        "keyboard": "KEYBOARD#",
        "mouse": "MOUSE#",
        "operating system": "OS#",
        "software": "SOFTWARE#",
        "support": "SUPPORT#",
        "shipping": "SHIPPING#",
        "price": "#PRICE",
        "portability": "#PORTABILITY",
        "performance": "#OPERATION_PERFORMANCE",
    },
}
"""Each name stands for the categories that hold this part."""
Verdicts = dict[tuple[int, str], str]
"""By review and name."""


def _votes(found: Iterable[tuple[int, str, Any]]) -> Verdicts:
    votes: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for review, name, polarity in found:
        votes[review, name][polarity] += 1
    return {key: own.most_common(1)[0][0] for key, own in votes.items()}


def _scores(gold: Verdicts, found: Verdicts) -> dict[str, float]:
    sizes = len(found), len(gold)
    return {
        "mention_f1": Match(len(gold.keys() & found.keys()), *sizes).f1,
        "polarity_f1": Match(len(gold.items() & found.items()), *sizes).f1,
    }


def measure(model: Any, sentiment: Any, data: str) -> dict[str, Any]:
    reviews, names = semeval_sets.read(data, "test").reviews, NAMES[data]
    every: list[tuple[int, Sentence]] = [
        (n, s) for n, own in enumerate(reviews) for s in own.sentences
    ]
    gold = _votes(
        (n, name, opinion.polarity)
        for n, sentence in every
        for opinion in sentence.opinions
        for name, part in names.items()
        if re.search(rf"(^|\b(?=#)){part}", str(opinion.category))
    )
    texts = ["\n".join(sentence.text for sentence in own.sentences) for own in reviews]
    ours = {
        (row["row"], row["category"]): row["predicted_label"]
        for row in model.predict(texts, topics=list(names))
        if row["predicted_label"] != NOT_MENTIONED
    }
    tones = sentiment.predict([sentence.text for _, sentence in every])
    baseline = _votes(
        (n, name, tone["predicted_label"].lower())
        for (n, sentence), tone in zip(every, tones, strict=True)
        for name in names
        if re.search(rf"\b{re.sub('(y|ies)$', '(y|ies)', name)}s?\b", sentence.text, re.IGNORECASE)
    )
    systems = {"Keywords and sentence sentiment": baseline, "aspects": ours}
    found: dict[str, Any] = {name: _scores(gold, own) for name, own in systems.items()}
    named = [
        (o.target.casefold(), str(o.category).partition("#")[0])
        for o in opinions(reviews)
        if o.target
    ]
    grouped = {}
    for way, embed in {"words": None, "meaning": model.term_vectors}.items() if named else ():
        groups = terms.groups((term for term, _ in named), embed)
        grouped[way] = adjusted_mutual_info_score(
            *zip(*((e, groups[t]) for t, e in named), strict=True)
        )
    return {"data": data, "pairs": len(gold), "systems": found, "grouping": grouped}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    options = parser.parse_args()
    model, sentiment = api.load(options.run), api.load(DISTILBERT)
    print(*(rows := [measure(model, sentiment, data) for data in NAMES]), sep="\n")
    if options.json:
        write_json(options.json, {"named": rows})


if __name__ == "__main__":
    main()
