"""How nearly an output repeats its own input: ROUGE, BLEU and coherence, with two controls."""

import itertools
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsent.data import text
from jaxsent.data.tokenizers import BLANK

Words = Sequence[str]
OUTPUT_LIMIT = 1.5
"""An output's greatest length, over its input's."""


def _grams(words: Words, n: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[shift:] for shift in range(n)), strict=False))


def _matches(source: Words, output: Words, n: int) -> int:
    return (_grams(source, n) & _grams(output, n)).total()


def rouge(source: Words, output: Words, n: int) -> float:
    """The share of the source's n-grams that the output has: recall, and not an F-measure."""
    return _matches(source, output, n) / max(len(source) - n + 1, 1)


def bleu(sources: Sequence[Words], outputs: Sequence[Words], order: int = 4) -> float:
    """Corpus BLEU, from 0 to 100."""
    from sacrebleu import BLEU

    scorer = BLEU(tokenize="none", force=True, smooth_method="none", max_ngram_order=order)
    return scorer.corpus_score([*map(" ".join, outputs)], [[*map(" ".join, sources)]]).score


def alignment(source: Sequence[Words], output: Sequence[Words]) -> list[int]:
    """For each output sentence, the source sentence with the best unigram F1, or the earliest."""
    return [
        int(np.argmax([_matches(one, own, 1) / (len(one) + len(own)) for one in source]))
        for own in output
    ]


def coherence(aligned: Sequence[int]) -> float:
    """L: the mean change in the distance between two sentences. It needs two or more."""
    pairs = itertools.combinations(enumerate(aligned), 2)
    return statistics.fmean(abs((j - i) - (b - a)) for (i, a), (j, b) in pairs)


def strangers(lengths: Sequence[int], domains: Sequence[str]) -> list[int]:
    """For each text, another of its domain that is as near in length as can be, if there is one."""
    shuffled = np.random.default_rng(0).permutation(len(lengths)).tolist()
    others = [0] * len(lengths)
    ranked = sorted(shuffled, key=lambda row: (domains[row], lengths[row]))
    for _, group in itertools.groupby(ranked, domains.__getitem__):
        rows = list(group)
        # Neighbours swap, so that lengths even out. An odd one out takes the one before it.
        for place, row in enumerate(rows):
            others[row] = rows[place ^ 1 if place ^ 1 < len(rows) else place - 1]
    return others


def frequent_words(sources: Sequence[Words]) -> list[str]:
    """The list that is likeliest to match a text. A word comes again as often as that pays."""
    uses = Counter((w, k) for own in sources for w, n in Counter(own).items() for k in range(n))
    return [word for (word, _), _ in uses.most_common()]


def _sentences(texts: Sequence[str]) -> list[list[list[str]]]:
    corpus = text.split(texts, marks=True)
    words = [corpus.words[token] for token in corpus.tokens.tolist()]
    every = [words[a:b] for a, b in itertools.pairwise(corpus.sentence_starts.tolist())]
    bounds = np.searchsorted(corpus.sentence_starts, corpus.text_starts).tolist()
    return [every[a:b] for a, b in itertools.pairwise(bounds)]


def scores(texts: Sequence[str], outputs: Sequence[str], domains: Sequence[str]) -> dict[str, Any]:
    """Both sides are split by one rule. A word that the model lacks therefore matches nothing."""
    given, made = _sentences(texts), _sentences(outputs)
    sources, written = ([[*itertools.chain(*own)] for own in side] for side in (given, made))
    keys = [*zip(map(tuple, sources), domains, strict=True)]
    distinct = list(dict.fromkeys(keys))
    found = strangers([len(words) for words, _ in distinct], [domain for _, domain in distinct])
    # A text with no other in its domain has no control, and keeps its whole ROUGE-1 as its gain.
    other = {
        key: distinct[row][0] * (distinct[row] != key)
        for key, row in zip(distinct, found, strict=True)
    }
    others = [other[key] for key in keys]
    common = frequent_words(sources)
    lists = [common[: int(OUTPUT_LIMIT * len(own))] for own in sources]

    def mean(sources: Sequence[Words], outputs: Sequence[Words], n: int) -> float:
        return statistics.fmean(map(rouge, sources, outputs, itertools.repeat(n)))

    own, unrelated = mean(sources, written, 1), mean(others, written, 1)
    orders = [
        coherence(alignment(*two)) for two in zip(given, made, strict=True) if len(two[1]) > 1
    ]
    length = sum(map(len, written))
    return {
        "rouge_1": own,
        "unrelated_rouge_1": unrelated,
        "rouge_gain": own - unrelated,
        "frequent_words_rouge_1": mean(sources, lists, 1),
        "rouge_2": mean(sources, written, 2),
        "bleu": bleu(sources, written),
        "coherence": statistics.fmean(orders) if orders else None,
        "length_ratio": length / sum(map(len, sources)),
        "unknown_rate": sum(words.count(BLANK) for words in written) / max(length, 1),
        "one_sentence_outputs": len(made) - len(orders),
        "rows": len(made),
    }
