"""HATN's part of the report: word lists for each domain, and attention maps."""

from collections import Counter
from typing import Any

import numpy as np

from jaxsent.data.dataset import TrainingData
from jaxsent.methods.domain.hatn import pivots
from jaxsent.methods.domain.hatn.network import NP_NET
from jaxsent.methods.domain.hatn.reader import Reader
from jaxsent.methods.domain.pools import Pools, spread
from jaxsent.report import sections as parts

_VOTERS, _WORDS, _EXAMPLES, _READABLE_LENGTH = 4000, 20, 4, 45


def sections(
    reader: Reader, pools: Pools, data: TrainingData, ranking: pivots.Ranking
) -> list[dict[str, Any]]:
    names = [str(label) for label in data.classes]
    has_pivot = pivots.presence(pools.corpus, [[word for word, _ in words] for words in ranking])
    lists, examples = [], []
    for role, domain, pool in (
        ("source", data.source, pools.source),
        ("target", data.target, pools.target),
    ):
        if not len(pool):
            continue
        title, rows = f"{domain} ({role})", spread(pool, _VOTERS)
        predicted, attention = reader.attend(rows)
        uses = Counter(
            dict(zip(pools.corpus.words, pools.corpus.counts(pool).tolist(), strict=True))
        )
        columns = {
            "Pivots, by uses": [
                Counter({w: uses[w] for w, _ in words}).most_common() for words in ranking
            ]
        }
        if NP_NET in attention:
            votes = zip(
                pivots.ballots(reader.documents, rows, attention[NP_NET]), predicted, strict=True
            )
            columns["Non-pivots, by votes"] = pivots.elect(votes, len(names), 1)
        for heading, column in columns.items():
            words = {name: entries[:_WORDS] for name, entries in zip(names, column, strict=True)}
            lists.append(parts.WordList(title, heading, words))

        for index in _pick(reader, rows, predicted):
            row = rows[index]
            facts = {
                "domain": title,
                "label": names[pools.labels[row]] if pools.labels[row] >= 0 else "unlabelled",
                "predicted": names[predicted[index]],
                "has pivots of": ", ".join(np.array(names)[has_pivot[row] > 0]) or "no class",
            }
            views = reader.views(pools.texts[row], row, attention, index)
            examples.append(parts.Example(facts, views))
    return [
        parts.word_lists(
            "Pivots and non-pivots",
            "Pivots are the words that P-net attended to most in correctly classified training "
            "reviews. Non-pivots are those that NP-net attends to most, by predicted label.",
            lists,
        ),
        parts.attention_maps(
            "Attention",
            "One sentence a line. The bar is the sentence's weight, and the shade is a word's "
            "weight in its sentence. Struck-out words are the pivots hidden from NP-net.",
            examples,
        ),
    ]


def _pick(reader: Reader, rows: np.ndarray, predicted: np.ndarray) -> list[int]:
    """A few texts of readable length, taking the predicted classes in turn."""
    order = np.argsort(np.abs(reader.documents.lengths[rows] - _READABLE_LENGTH), kind="stable")
    by_class = [order[predicted[order] == label] for label in np.unique(predicted)]
    turns = [found[turn] for turn in range(_EXAMPLES) for found in by_class if turn < len(found)]
    return turns[:_EXAMPLES]
