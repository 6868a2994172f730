"""Rewriting by search: a few masks, a few fillings of each, and the best by one reward."""

import dataclasses
import functools
import heapq
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import log_expit

from jaxsent import engine
from jaxsent.data.rewriting import words
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.methods.rewrite.infilling import gaps
from jaxsent.methods.rewrite.infilling.config import InfillingOptions
from jaxsent.methods.rewrite.infilling.network import OUTPUTS, Gaps, Infilling
from jaxsent.methods.rewrite.rewriter import Draft
from jaxsent.methods.tuning import HEADS

Texts = Sequence[Sequence[str]]
AT_ONCE, _WAVE = 400, 3
# The reward's weights, chosen on Yelp's dev sentences. That of a changed n-gram is the unit.
_SENTIMENT, _FLUENCY, _CYCLE, _POLICY = 3.9, 0.3, 0.15, 0.3
_MARGIN = 5.0
"""The classifier's log odds up to which a surer sentiment is worth changing words for."""
_CLEAR = 1.5
"""And those below which a sentence counts as neutral."""


class Candidate(NamedTuple):
    sentence: int
    mask: Bool[np.ndarray, " words"]
    output: list[str]
    change: float
    fluency: float
    """The log probability of the fillings."""
    cycle: float
    """That of the masked words, in their own class. It is low where content was masked."""
    policy: float
    """That of the mask."""

    @property
    def merit(self) -> float:
        """The reward but for its sentiment, which can only lower it."""
        return _FLUENCY * self.fluency + _CYCLE * self.cycle - self.change


def _grams(text: Sequence[str]) -> Counter[Any]:
    ended = ["", "", *text, "", ""]
    return Counter(g for n in (1, 2, 3) for g in zip(*(ended[k:] for k in range(n)), strict=False))


def lost_ids(vocabulary: words.Vocabulary, texts: Sequence[gaps.Gapped]) -> np.ndarray:
    ids = vocabulary.encode([own for text in texts for own in text.lost], gaps.LONGEST + 1)
    ids[np.arange(len(ids)), np.count_nonzero(ids, axis=1)] = words.END
    return ids


@dataclass(frozen=True, eq=False)
class Search:
    model: Pretrained
    objective: Infilling
    vocabulary: words.Vocabulary
    weights: Any
    options: InfillingOptions

    def at(self, strength: float) -> "Search":
        return dataclasses.replace(
            self, options=dataclasses.replace(self.options, strength=strength)
        )

    def read(self, texts: Texts) -> tuple[Float[np.ndarray, " texts"], list[np.ndarray]]:
        """Each text's log odds of class 1, and its words' of being masked, for either class."""
        found, own = gaps.read(self.model, texts)[0], self.weights[HEADS]["reader"]
        scores = found.states(self.weights) @ np.asarray(own["kernel"]) + np.asarray(own["bias"])
        margins = np.add.reduceat(scores[:, 2], found.bounds[:-1]) / found.lengths
        return margins, np.split(scores[:, :2], found.bounds[1:-1])

    def _fills(self, texts: Sequence[gaps.Gapped], labels: np.ndarray) -> Any:
        found, is_gap = gaps.read(self.model, [text.shown for text in texts])
        label = labels.repeat([len(text.spans) for text in texts])
        every = Gaps(found.states(self.weights)[is_gap], label, lost_ids(self.vocabulary, texts))
        return engine.map_rows(
            functools.partial(self.objective.fill, self.options.fills),
            {part: self.weights[part] for part in (HEADS, OUTPUTS, "word_head")},
            lambda rows: Gaps(*(own[rows.index] for own in every)),
            np.arange(len(label)),
        )

    def candidates(
        self,
        texts: Texts,
        labels: Int[np.ndarray, " texts"],
        odds: Sequence[np.ndarray],
        rng: np.random.Generator | None = None,
    ) -> list[Candidate]:
        """Rewrites of texts of these `labels`. With `rng`, the masks are drawn."""
        tried = [
            (row, mask, float(log))
            for row, (text, own) in enumerate(zip(texts, odds, strict=True))
            for some in [
                gaps.likeliest(own[:, labels[row]], gaps.maskable(text), self.options.masks, rng)
            ]
            for mask, log in zip(*some, strict=True)
        ]
        if not tried:
            return []
        gapped = [gaps.Gapped(texts[row], gaps.spans_of(mask)) for row, mask, _ in tried]
        filled = self._fills(gapped, labels[[row for row, _, _ in tried]])
        every = zip(*(own.tolist() for own in filled), strict=True)
        found, entries, grams = [], self.vocabulary.entries, [*map(_grams, texts)]
        for (row, _, policy), text in zip(tried, gapped, strict=True):
            best: list[tuple[float, tuple[Any, ...]]] = [(0.0, ())]
            cycle, mask = 0.0, text.mask
            for lost, (fills, logs, rebuilt) in zip(text.lost, every, strict=False):
                spelled = ([entries[word] for word in fill if word] for fill in fills)
                new = [pair for pair in zip(logs, spelled, strict=True) if pair[1] != list(lost)]
                longer = ((a + b, (*own, fill)) for a, own in best for b, fill in new)
                best, cycle = heapq.nlargest(self.options.fills, longer), cycle + rebuilt
            for fluency, fills in best:
                if any(map(str.isalnum, output := text.filled(fills))):
                    own = _grams(output)
                    change = ((own - grams[row]).total() + (grams[row] - own).total()) / 12
                    found.append(Candidate(row, mask, output, change, fluency, cycle, policy))
        return found

    def _sentiment(self, margin: float) -> float:
        return _SENTIMENT * self.options.strength * log_expit(margin - _MARGIN)

    def best(
        self, groups: Sequence[Sequence[tuple[float, Candidate]]], labels: np.ndarray
    ) -> list[tuple[float, Candidate]]:
        """Each group's greatest reward, given its candidates' merits.

        The classifier reads a candidate only while its merit could still make it the best.
        """
        waiting = [sorted(own, key=lambda pair: -pair[0]) for own in groups]
        found, margins = [(-np.inf, own[0][1]) for own in waiting], dict[tuple[str, ...], float]()
        for start in itertools.count(0, _WAVE):
            wave = [
                (number, merit, one)
                for number, own in enumerate(waiting)
                for merit, one in own[start : start + _WAVE]
                if merit > found[number][0]
            ]
            if not wave:
                return found
            if new := sorted({tuple(one.output) for _, _, one in wave} - margins.keys()):
                margins |= zip(new, self.read(new)[0].tolist(), strict=True)
            for number, merit, one in wave:
                margin = margins[tuple(one.output)] * (1 - 2 * labels[one.sentence])
                reward = merit + self._sentiment(margin)
                found[number] = max(found[number], (reward, one), key=lambda pair: pair[0])
        raise AssertionError

    def __call__(self, texts: list[list[str]], wanted: Int[np.ndarray, " rows"]) -> list[Draft]:
        parts = (slice(n, n + AT_ONCE) for n in range(0, len(texts), AT_ONCE))
        return [draft for part in parts for draft in self._drafts(texts[part], 1 - wanted[part])]

    def _drafts(self, texts: list[list[str]], labels: Int[np.ndarray, " rows"]) -> list[Draft]:
        """A sentence is left alone unless it is clearly of its label, and a change pays."""
        margins, odds = self.read(texts)
        margins = margins * (2 * labels - 1)
        unknown = self.model.splitter.unknown(gaps.read(self.model, texts)[0].pieces)
        rows = np.flatnonzero((margins > _CLEAR / self.options.strength) & ~unknown).tolist()
        found = self.candidates([texts[n] for n in rows], labels[rows], [odds[n] for n in rows])
        groups = [
            [(one.merit + _POLICY * one.policy, one) for one in own]
            for _, own in itertools.groupby(found, lambda one: one.sentence)
        ]
        drafts = [
            Draft(t, [True] * len(t), t, len(t) * n) for t, n in zip(texts, unknown, strict=True)
        ]
        for reward, one in self.best(groups, labels[rows]):
            if reward > self._sentiment(-margins[row := rows[one.sentence]]):
                # Restoring keeps a name that was masked only if it is rare, which "" says.
                pairs = zip(texts[row], one.mask, strict=True)
                source = [word * (word in self.vocabulary or not hid) for word, hid in pairs]
                drafts[row] = Draft(source, (~one.mask).tolist(), one.output)
        return drafts
