"""Scores of rewrites. BLEU and G run from 0 to 100, and the others are fractions."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data.rewriting import words

_NEGATORS, _REACH = {"not", "n't", "no", "never", "t", "hardly", "without"}, 3


def corpus_bleu(outputs: Sequence[str], *references: Sequence[str]) -> float:
    """On words as the spaces divide them, in lower case."""
    from sacrebleu import BLEU

    scorer = BLEU(lowercase=True, tokenize="none", force=True)
    return scorer.corpus_score(outputs, references).score if outputs else 0.0


def leanings(texts: Sequence[Sequence[str]], labels: Int[np.ndarray, " rows"]) -> dict[str, float]:
    """Each word's smoothed log ratio of its share in class 1 to its share in class 0."""
    sides = [
        Counter(itertools.chain.from_iterable(itertools.compress(texts, labels == side)))
        for side in (0, 1)
    ]
    prior = np.log(sides[0].total() / sides[1].total())
    return {
        word: round(float(np.log((sides[1][word] + 1) / (sides[0][word] + 1)) + prior), 4)
        for word in sides[0] | sides[1]
        if word[0].isalpha()
    }


def removed(
    source: Sequence[str], output: Sequence[str], label: int, leaning: Mapping[str, float]
) -> bool:
    """Whether the source's most polar word is gone, or its negation has changed."""

    def negated(text: Sequence[str], position: int) -> bool:
        return not _NEGATORS.isdisjoint(text[max(position - _REACH, 0) : position])

    if not (source and output):
        return False
    strengths = [leaning.get(word, 0) * (1 if label else -1) for word in source]
    position = strengths.index(max(strengths))
    left = (n for n, word in enumerate(output) if word == source[position])
    return all(negated(output, n) != negated(source, position) for n in left)


def _error(source: list[str], output: list[str], flipped: bool, gone: bool) -> str | None:
    if not output:
        return "empty"
    if output == source:
        return "copied"
    if not flipped:
        return "wrong sentiment"
    if not gone:
        return "polar word kept"
    shared = (Counter(filter(str.isalnum, source)) & Counter(output)).total()
    if 3 * shared < sum(map(str.isalnum, source)) - 1:
        return "content lost"
    stutters = [
        sum(a == b and a.isalpha() for a, b in itertools.pairwise(x)) for x in (source, output)
    ]
    return "repeated word" if stutters[1] > stutters[0] else None


def scores(
    sources: Sequence[str],
    outputs: Sequence[str],
    labels: Int[np.ndarray, " rows"],
    flipped: Bool[np.ndarray, " rows"],
    leaning: Mapping[str, float],
    references: Sequence[Sequence[str]] = (),
) -> dict[str, Any]:
    """`flipped` says whether a judge found each output to be of the other class than its source.

    Texts are tokenised for BLEU unless the sources already are, as the benchmarks' are.
    """
    before, after = words.tokenise(sources), words.tokenise(outputs)
    flipped = flipped & np.array([bool(own) for own in after])
    gone = [removed(*row, leaning) for row in zip(before, after, labels.tolist(), strict=True)]
    errors = Counter(map(_error, before, after, flipped, gone))
    if sum(map(len, before)) > 1.03 * sum(len(text.split()) for text in sources):
        sources, outputs, *references = (
            [" ".join(words.written(text)) for text in own]
            for own in (sources, outputs, *references)
        )
    accuracy, self_bleu = float(flipped.mean()), corpus_bleu(outputs, sources)
    found = {
        "accuracy": accuracy,
        "self_bleu": self_bleu,
        "g_score": (100 * accuracy * self_bleu) ** 0.5,
        "flipped_self_bleu": corpus_bleu(
            *([*itertools.compress(x, flipped)] for x in (outputs, sources))
        ),
    }
    for name, own in (("first_reference", references[:1]), ("all_references", references))[
        : len(references)
    ]:
        # A blank cell is no reference, and a row with none is left out.
        rows = [n for n in range(len(outputs)) if any(texts[n].strip() for texts in own)]
        sets: Any = ([texts[n].strip() or None for n in rows] for texts in own)
        found[f"{name}_bleu"] = corpus_bleu([outputs[n] for n in rows], *sets)
    return found | {
        "copy_rate": errors["copied"] / len(sources),
        "removal_rate": sum(gone) / len(sources),
        "rows": len(sources),
        "errors": {kind: count for kind, count in errors.most_common() if kind},
    }
