"""A dictionary that swaps polar words for their opposites. Its pairs are model-written."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from jaxsent.config import Config, RewriteDataConfig
from jaxsent.data.dataset import TrainingData
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.rewrite import rewriter
from jaxsent.methods.rewrite.judge import Judge

_PAIRS = """
good:bad great:terrible best:worst better:worse love:hate loved:hated loves:hates like:dislike
liked:disliked excellent:awful amazing:horrible wonderful:dreadful awesome:lousy fantastic:pathetic
delicious:disgusting tasty:bland flavorful:tasteless fresh:stale friendly:rude polite:impolite
helpful:unhelpful professional:unprofessional attentive:inattentive nice:nasty pleasant:unpleasant
clean:dirty spotless:filthy fast:slow quick:slow quickly:slowly happy:unhappy glad:sorry
pleased:disappointed impressed:unimpressed satisfied:dissatisfied satisfying:disappointing
always:never easy:difficult comfortable:uncomfortable affordable:overpriced cheap:expensive
reasonable:ridiculous beautiful:ugly perfect:poor perfectly:poorly well:badly fun:boring
useful:useless reliable:unreliable sturdy:flimsy strong:weak recommend:avoid outstanding:mediocre
honest:dishonest competent:incompetent acceptable:unacceptable tender:tough juicy:dry crispy:soggy
hot:cold quiet:noisy right:wrong works:fails worked:failed enjoyed:regretted yummy:gross
superb:terrible incredible:horrible fabulous:awful terrific:terrible lovely:horrible favorite:worst
knowledgeable:clueless welcoming:unfriendly thankfully:unfortunately happily:sadly bargain:waste
"""
_LENGTH = 1000
ANTONYMS: dict[str, str] = {}
for _pair in _PAIRS.split():
    _good, _bad = _pair.split(":")
    ANTONYMS = {_good: _bad, _bad: _good} | ANTONYMS


@dataclass(frozen=True)
class AntonymsConfig(Config):
    data: RewriteDataConfig = field(default_factory=RewriteDataConfig)


def swap(word: str, wanted: int, leanings: Mapping[str, float]) -> str:
    """Its antonym, if the training text has that more in the `wanted` class."""
    other = ANTONYMS.get(word, word)
    return (
        other if (leanings.get(other, 0) - leanings.get(word, 0)) * (2 * wanted - 1) > 0 else word
    )


def of(judge: Judge) -> rewriter.Rewriter:
    def draft(texts: list[list[str]], wanted: np.ndarray) -> list[rewriter.Draft]:
        outputs = (
            [swap(w, to, judge.leanings) for w in own]
            for own, to in zip(texts, wanted, strict=True)
        )
        return [
            rewriter.Draft(own, [a == b for a, b in zip(own, output, strict=True)], output)
            for own, output in zip(texts, outputs, strict=True)
        ]

    return rewriter.Rewriter(draft, _LENGTH, judge)


def train(config: AntonymsConfig, data: TrainingData) -> Training:
    """Only the judge is trained."""
    return (yield from rewriter.finish(config, data, Saved({}), load, {}))


def load(config: AntonymsConfig, saved: Saved) -> rewriter.Rewriter:
    return of(Judge(saved))


METHOD = Method(AntonymsConfig, train, load, binary_only=True)
