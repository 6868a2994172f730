"""Sentences with gaps: which words to take out, and how the encoder then reads the rest."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from jaxsent.data.rewriting import words
from jaxsent.data.rewriting.restoring import STEMS
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.encoders.transformer.words import Words

LONGEST = 4
"""The most words that a gap loses or gains."""
Span = tuple[int, int]
_GAP = ""
# Treebank spellings that no pretrained model has read.
_SPELLINGS = {"n't": "not", words.NUMBER: "2", _GAP: "_"} | STEMS
_AUXILIARIES = "do does did is are was were has have had would could should must need ai"
_NEGATED = {word: word for word in _AUXILIARIES.split()} | {b: a for a, b in STEMS.items()}
"""The spelling of each word that takes "n't"."""
# The log ratio from which a word counts as polar, and how gradually.
_POLAR, _SOFTNESS = 1.4, 0.3
# The least chance of being masked: for any word, and before or after the likeliest.
_ANY, _BEFORE, _AFTER = 0.02, 0.3, 0.12
_UNDECIDED = 7
_FLIPS = np.array([*itertools.product([False, True], repeat=_UNDECIDED)])


class Gapped(NamedTuple):
    source: Sequence[str]
    spans: Sequence[Span]
    """The words that each gap stands for, which may be none."""

    def _with(self, fills: Sequence[Sequence[str]]) -> tuple[list[str], list[int]]:
        """The words, and the places of those at which a filling begins or ends."""
        output, seams, done = list[str](), list[int](), 0
        for (start, stop), fill in zip(self.spans, fills, strict=True):
            output += [*self.source[done:start], *fill]
            done, seams = stop, [*seams, len(output) - len(fill), len(output)]
        return [*output, *self.source[done:]], seams

    def filled(self, fills: Sequence[Sequence[str]]) -> list[str]:
        """The encoder reads "ca n't" as "can not", so a seam may need respelling."""
        output, seams = self._with(fills)
        for seam in seams:
            before = STEMS.get(output[seam - 1], output[seam - 1]) if seam else ""
            if output[seam : seam + 1] == ["n't"] and before not in _NEGATED:
                output[seam] = "not"
            if seam:
                output[seam - 1] = (
                    _NEGATED[before] if output[seam : seam + 1] == ["n't"] else before
                )
        return output

    @property
    def shown(self) -> list[str]:
        return self._with([[_GAP]] * len(self.spans))[0]

    @property
    def mask(self) -> Bool[np.ndarray, " words"]:
        return np.array([any(a <= n < b for a, b in self.spans) for n in range(len(self.source))])

    @property
    def lost(self) -> list[Sequence[str]]:
        return [self.source[start:stop] for start, stop in self.spans]


def read(model: Pretrained, texts: Sequence[Sequence[str]]) -> tuple[Words, np.ndarray]:
    """Texts whose gaps are mask tokens, and whether each running word is a gap."""
    spelled = [[_SPELLINGS.get(word, word) for word in own] for own in texts]
    starts = [[*itertools.accumulate((len(w) + 1 for w in own[:-1]), initial=0)] for own in spelled]
    found = Words(model, [" ".join(own) for own in spelled], starts)
    is_gap = np.array([word == _GAP for own in texts for word in own], bool)
    found.pieces.ids[found.first[is_gap]] = model.splitter.mask
    return found, is_gap


def maskable(source: Sequence[str]) -> Bool[np.ndarray, " words"]:
    """Marks, numbers and addresses always stay."""
    return np.array([w.replace("'", "").replace("-", "").isalpha() for w in source], bool)


def spans_of(mask: Bool[np.ndarray, " words"]) -> list[Span]:
    """Each run of masked words, less any past the `LONGEST`."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [(a, min(b, a + LONGEST)) for a, b in zip(edges[::2], edges[1::2], strict=True)]


def teacher(
    source: Sequence[str], label: int, leanings: Mapping[str, float]
) -> Float[np.ndarray, " words"]:
    """Each word's first chance of being masked, from its counts in the two classes."""
    able = maskable(source)
    leaning = np.array([leanings.get(word, 0) for word in source]) * (2 * label - 1) * able
    chances, top = expit((leaning - _POLAR) / _SOFTNESS), int(leaning.argmax())
    least = np.full(len(source) + 2, _ANY)
    least[top : top + 3] = _BEFORE, 0.9, _AFTER
    return np.maximum(chances, least[1:-1]) * able


def likeliest(
    odds: Float[np.ndarray, " words"],
    able: Bool[np.ndarray, " words"],
    count: int,
    rng: np.random.Generator | None = None,
) -> tuple[Bool[np.ndarray, "masks words"], Float[np.ndarray, " masks"]]:
    """Masks that hide something, with their log probabilities over that of the likeliest.

    With `rng` they are drawn, without replacement.
    """
    doubtful = np.flatnonzero(able)[np.argsort(np.abs(odds[able]), kind="stable")[:_UNDECIDED]]
    flips = _FLIPS[: 1 << len(doubtful), _UNDECIDED - len(doubtful) :]
    masks = np.tile((odds > 0) & able, (len(flips), 1))
    masks[:, doubtful] ^= flips
    logs = -(flips @ np.abs(odds[doubtful]))
    order = np.argsort(-logs - (rng.gumbel(size=len(logs)) if rng else 0), kind="stable")
    chosen = order[masks[order].any(axis=1)][:count]
    return masks[chosen], logs[chosen]
