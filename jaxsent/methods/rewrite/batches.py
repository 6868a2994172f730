"""Sentences of both classes as batches. Each class has a stream, and half of every batch."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxsent.config import TrainConfig, setting
from jaxsent.data.batching import Ragged, Rows, Stream
from jaxsent.data.dataset import Labelled, TrainingData
from jaxsent.data.rewriting import words
from jaxsent.data.sharing import shared
from jaxsent.data.text import ranks

_SIDES = "first class", "second class"
_DEV_ROWS = 1024


@dataclass(frozen=True)
class WordsConfig:
    min_count: int = setting(
        5, "The uses that a word needs; fewer in under 8,000 sentences.", least=1
    )
    max_vocabulary: int = setting(50_000, "The most words that the networks read.", least=1)
    output_words: int = setting(
        3000, "How many the decoders write. Rarer ones are copied.", least=8
    )

    def outputs(self, words: int) -> int:
        return min(self.output_words, words)


class Batch(NamedTuple):
    """One shard. Rows of class 0 come first, then as many of class 1. A spare row is empty."""

    ids: Any  # [length, rows]
    kept: Any  # [length, rows] The teacher's mask.
    identity: Any  # [rows] Keys a row's noise.
    slots: (
        Any  # [words, 2] Each class's words and ends, from 1, in its [length + 1, rows / 2] grid.
    )

    @property
    def real(self) -> Bool[Array, " rows"]:
        return self.ids[0] > 0

    @property
    def label(self) -> Int[Array, " rows"]:
        return jnp.arange(2).repeat(len(self.identity) // 2)


@shared
def training_words(data: TrainingData) -> list[list[str]]:
    return words.tokenise(data.train.texts)


@dataclass(frozen=True, eq=False)
class Sentences:
    ids: Int[np.ndarray, "rows length"]
    labels: Int[np.ndarray, " rows"]
    kept: Bool[np.ndarray, "rows length"]

    @classmethod
    def of(
        cls, ids: Int[np.ndarray, "rows length"], labels: Int[np.ndarray, " rows"]
    ) -> "Sentences":
        return cls(ids, labels, ids > 0)

    def take(self, rows: np.ndarray) -> "Sentences":
        return Sentences(self.ids[rows], self.labels[rows], self.kept[rows])

    @functools.cached_property
    def _sides(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.labels == side) for side in (0, 1)]

    def streams(self, config: TrainConfig) -> dict[str, Stream]:
        lengths, size = np.count_nonzero(self.ids, axis=1), -(-config.batch_size // 2)
        return {
            name: Stream.of(config.sampling, size, lengths[rows])
            for name, rows in zip(_SIDES, self._sides, strict=True)
        }

    def collate(self, drawn: Mapping[str, Rows]) -> Batch:
        parts = [drawn[name] for name in _SIDES]
        index = np.concatenate(
            [own[part.index] for own, part in zip(self._sides, parts, strict=True)]
        )
        ids = self.ids[index] * np.concatenate([part.real for part in parts])[:, None]
        counts = np.where(ids[:, 0] > 0, np.count_nonzero(ids, axis=1) + 1, 0).reshape(2, -1)
        slots = np.zeros((counts.sum(axis=1).max(), 2), np.int32)
        for side, own in enumerate(counts):
            slots[: own.sum(), side] = 1 + ranks(own) * len(own) + np.arange(len(own)).repeat(own)
        identity = np.concatenate([2 * part.slot + side for side, part in enumerate(parts)])
        return Batch(ids.T, (self.kept[index] & (ids > 0)).T, identity, Ragged(slots, ("words",)))


def prepare(
    config: WordsConfig, data: TrainingData, dev_rows: int = _DEV_ROWS
) -> tuple[words.Vocabulary, Sentences, Sentences]:
    """The vocabulary, the training sentences, and those of dev that are scored during training."""
    texts = training_words(data)
    vocabulary, length = (
        words.Vocabulary.of(texts, config.min_count, config.max_vocabulary),
        max(map(len, texts)),
    )
    dev = encode(data.dev, vocabulary, length)
    dev = dev.take(np.arange(0, len(dev.ids), -(-len(dev.ids) // dev_rows)))
    return vocabulary, Sentences.of(vocabulary.encode(texts, length), data.train.labels), dev


def encode(part: Labelled, vocabulary: words.Vocabulary, length: int) -> Sentences:
    return Sentences.of(vocabulary.encode(words.tokenise(part.texts), length), part.labels)
