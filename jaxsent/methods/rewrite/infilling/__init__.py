"""Cycled RL on a pretrained masked LM: kept words are copied, and only the gaps are written.

In a cycle, the neutralizer's masks are drawn and rewarded. It then learns the mean of its masks,
weighted by their rewards, and the emotionalizer learns to rebuild what those masks took out.
"""

import functools
import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Int
from scipy.special import softmax

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.data.rewriting import words
from jaxsent.data.text import spans, starts
from jaxsent.encoders.transformer import pretrained
from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pieces import width_for
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.methods import tuning
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.domain.pools import spread
from jaxsent.methods.rewrite import rewriter
from jaxsent.methods.rewrite.batches import training_words
from jaxsent.methods.rewrite.infilling import gaps
from jaxsent.methods.rewrite.infilling.config import InfillingConfig
from jaxsent.methods.rewrite.infilling.network import OUTPUTS, Batch, Gaps, Heads, Infilling
from jaxsent.methods.rewrite.infilling.search import AT_ONCE, Search, Texts, lost_ids
from jaxsent.methods.rewrite.judge import Judge
from jaxsent.metrics.rewriting import leanings

log = logging.getLogger(__name__)
_WORDS, _LENGTH, _DEV_ROWS = "words.json", 32, 200
# Of the sentences in pre-training: the share that is also read whole, and given an empty gap.
_WHOLE, _EMPTY = 0.35, 0.25
_TEMPERATURE, _CYCLE_STRENGTH = 0.5, 1 / 3


def _objective(config: InfillingConfig, network: Transformer, outputs: int) -> Infilling:
    return Infilling(network, Heads(outputs, config.model.hidden))


def _search(
    config: InfillingConfig, model: Pretrained, vocabulary: words.Vocabulary, weights: Any
) -> Search:
    objective = _objective(config, model.network, len(vocabulary))
    return Search(model, objective, vocabulary, jax.device_put(weights), config.rewrite)


def _gapped(text: Sequence[str], chances: np.ndarray, rng: np.random.Generator) -> gaps.Gapped:
    mask = rng.random(len(text)) < chances
    found, place = gaps.spans_of(mask), int(rng.integers(len(text)))
    if (rng.random() < _EMPTY or not found) and not mask[max(place - 1, 0) : place + 1].any():
        found = sorted([*found, (place, place)])
    return gaps.Gapped(text, found)


@dataclass(frozen=True, eq=False)
class Course:
    config: InfillingConfig
    data: TrainingData
    model: Pretrained
    vocabulary: words.Vocabulary

    @classmethod
    def of(cls, config: InfillingConfig, data: TrainingData) -> "Course":
        (model := pretrained.load(config.model.encoder)).check_mask(config.model.encoder)
        texts = [[*itertools.compress(own, gaps.maskable(own))] for own in training_words(data)]
        return cls(config, data, model, words.Vocabulary.of(texts, 2, config.model.output_words))

    def first_weights(self) -> dict[str, Any]:
        """An output word starts as the mean of its pieces."""
        weights = self.model.weights
        pieces = gaps.read(self.model, [[word or "."] for word in self.vocabulary.entries])[
            0
        ].pieces
        ids = [
            own[1:-1] if len(own) > 2 else own for own in np.split(pieces.ids, pieces.bounds[1:-1])
        ]
        tables = {"words": weights["embeddings"]["words"], "bias": weights["word_head"]["bias"]}
        outputs = {n: np.stack([t[own].mean(axis=0) for own in ids]) for n, t in tables.items()}
        return self.model.without("classifier") | {OUTPUTS: outputs}

    def sample(self, count: int | None, rng: np.random.Generator) -> tuple[Texts, np.ndarray]:
        """Half from each class. The smaller one is repeated if need be."""
        labels, texts = self.data.train.labels, training_words(self.data)
        half = min(count or len(labels), len(labels)) // 2
        sides = [np.resize(rng.permutation(np.flatnonzero(labels == n)), half) for n in (0, 1)]
        rows = np.stack(sides, axis=1).ravel()
        return [texts[row] for row in rows], labels[rows]

    def pretraining(self, weights: Any) -> engine.Stage:
        rng, polar = (
            np.random.default_rng(self.config.seed),
            leanings(training_words(self.data), self.data.train.labels),
        )
        texts, labels = self.sample(self.config.rewrite.sentences, rng)
        chances = [
            gaps.teacher(text, label, polar) for text, label in zip(texts, labels, strict=True)
        ]
        return self._stage(
            "pretraining", weights, texts, labels, chances, int(_WHOLE * len(texts)), rng
        )

    def cycle(self, number: int, weights: Any) -> tuple[engine.Stage, float]:
        """A round's stage, and the mean reward of the masks that it drew."""
        rng = np.random.default_rng([self.config.seed, number])
        texts, labels = self.sample(self.config.rewrite.cycle_sentences, rng)
        log.info("Rewarding masks on %s sentences.", f"{len(texts):,}")
        # Hosts whose arithmetic differs would otherwise learn different masks.
        rewarded = functools.partial(self._rewarded, weights, texts, labels, rng.spawn(1)[0])
        chances, reward = engine.hosts.share(rewarded)
        given = texts, labels, [*map(np.array, chances)], len(texts), rng
        return self._stage(f"cycle_{number}", weights, *given), reward

    def _rewarded(
        self, weights: Any, texts: Texts, labels: np.ndarray, rng: np.random.Generator
    ) -> tuple[list[list[float]], float]:
        search = _search(self.config, self.model, self.vocabulary, weights).at(_CYCLE_STRENGTH)
        chances, rewards = [[0.0] * len(text) for text in texts], []
        for start in range(0, len(texts), AT_ONCE):
            some, own = texts[start : start + AT_ONCE], labels[start : start + AT_ONCE]
            found = search.candidates(some, own, search.read(some)[1], rng)
            by_mask = itertools.groupby(found, lambda one: (one.sentence, one.mask.tobytes()))
            best = search.best([[(c.merit, c) for c in group] for _, group in by_mask], own)
            for row, group in itertools.groupby(best, lambda pair: pair[1].sentence):
                earned, masks = zip(*((reward, one.mask) for reward, one in group), strict=True)
                shares = softmax(np.array(earned) / _TEMPERATURE)
                chances[start + row] = (shares @ np.array(masks)).tolist()
                rewards.append(float(np.mean(earned)))
        return chances, float(np.mean(rewards or [0]))

    def _stage(
        self,
        name: str,
        weights: Any,
        texts: Texts,
        labels: Int[np.ndarray, " texts"],
        chances: Sequence[np.ndarray],
        whole: int,
        rng: np.random.Generator,
    ) -> engine.Stage:
        """Every text is read with gaps, and the first `whole` also without."""
        gapped = [_gapped(text, own, rng) for text, own in zip(texts, chances, strict=True)]
        found, is_gap = gaps.read(self.model, [*texts[:whole], *(own.shown for own in gapped)])
        label, wanted = np.r_[labels[:whole], labels], np.zeros(len(is_gap), np.float32)
        wanted[: found.bounds[whole]] = np.concatenate([[], *chances[:whole]])
        lost, number = lost_ids(self.vocabulary, gapped), starts(is_gap)
        width = width_for(int(found.pieces.lengths.max()))

        def collate(rows: Rows) -> Batch:
            text, grid = found.collate(rows, width)
            running = np.zeros(grid.array.T.shape, int)
            running[real := grid.array.T > 0] = spans(found.bounds, rows.index[rows.real])
            row, word = np.nonzero(real & is_gap[running])
            own = (
                grid.array[word, row] - 1,
                label[rows.index[row]],
                lost[number[running[row, word]]],
            )
            plain = grid.array * (rows.index < whole), wanted[running.T]
            places, targets = (Ragged(array, ("length",)) for array in plain)
            return Batch(
                text, places, targets, label[rows.index], Gaps(*(Ragged(x, ("gaps",)) for x in own))
            )

        def score(params: Any) -> dict[str, float]:
            dev, search = self.data.dev, _search(self.config, self.model, self.vocabulary, params)
            rows = spread(np.arange(len(dev.texts)), _DEV_ROWS)
            margins = search.read(words.tokenise(dev.texts[row] for row in rows))[0]
            return {"accuracy": float(np.mean((margins > 0) == dev.labels[rows]))}

        objective = _objective(
            self.config, tuning.network(self.config, self.model), len(self.vocabulary)
        )
        given = objective, self.model, weights, found.pieces.lengths, collate, score
        return tuning.stage(name, self.config.train, *given, {}, idle=["pooler", OUTPUTS])


def train(config: InfillingConfig, data: TrainingData) -> Training:
    course, rewards = Course.of(config, data), []
    weights = course.first_weights()
    weights |= (yield course.pretraining(weights)).weights
    for number in range(1, config.rewrite.cycles + 1):
        stage, reward = course.cycle(number, weights)
        weights = weights | (yield stage).weights
        rewards.append(reward)
    saved = Saved(weights, course.model.files | {_WORDS: course.vocabulary.save()})
    summary = {"encoder": {"revision": course.model.revision}, "rewards_before_each_cycle": rewards}
    return (yield from rewriter.finish(config, data, saved, load, summary))


def load(config: InfillingConfig, saved: Saved) -> rewriter.Rewriter:
    weights = {part: own for part, own in saved.weights.items() if part not in Judge.PARTS}
    vocabulary = words.Vocabulary.load(saved.files[_WORDS])
    search = _search(config, Pretrained(saved.files, weights), vocabulary, weights)
    return rewriter.Rewriter(search, _LENGTH, Judge(saved))


_PINS = functools.partial(pretrained.pins, keys=["encoder"])
METHOD = Method(InfillingConfig, train, load, binary_only=True, pins=_PINS)
