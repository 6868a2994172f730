"""A cross-domain task's texts as one corpus, with the rows of each role."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxsent.config import TrainConfig
from jaxsent.data.batching import Rows, Stream
from jaxsent.data.dataset import TrainingData
from jaxsent.data.sharing import shared
from jaxsent.data.text import Corpus, split, starts

log = logging.getLogger(__name__)
Roles = Mapping[str, Int[np.ndarray, " rows"]]
"""For each stream, its rows of the corpus."""


@dataclass(frozen=True, eq=False)
class Pools:
    texts: list[str]
    corpus: Corpus
    labels: Int[np.ndarray, " texts"]
    """-1 outside train and dev."""
    train: Int[np.ndarray, " train"]
    dev: Int[np.ndarray, " dev"]
    source: Int[np.ndarray, " source"]
    """Train, dev and the source's unlabelled texts."""
    target: Int[np.ndarray, " target"]

    @classmethod
    def of(cls, data: TrainingData, test_vocabulary: bool = False) -> "Pools":
        """With `test_vocabulary`, the corpus ends with the test texts, which have no role."""
        return _pool(data, test_vocabulary)

    def can_adapt(self) -> bool:
        if not len(self.target):
            log.warning(
                "With no data.unlabelled there is nothing to adapt to: training source-only."
            )
        return len(self.target) > 0

    def roles(self, adapt: bool) -> dict[str, np.ndarray]:
        pools = {"source": self.source, "target": self.target} if adapt else {}
        return {"labelled": self.train, **pools}


@shared
def _pool(data: TrainingData, test_vocabulary: bool) -> Pools:
    parts = [data.train.texts, data.dev.texts, data.source_unlabelled, data.target_unlabelled]
    _, dev, unlabelled, target, end = starts(np.array([len(part) for part in parts]))
    texts = [text for part in parts for text in part] + data.test_texts * test_vocabulary
    labels = np.full(len(texts), -1, np.int32)
    labels[:unlabelled] = np.concatenate([data.train.labels, data.dev.labels])
    rows = np.arange(end)
    roles = rows[:dev], rows[dev:unlabelled], rows[:target], rows[target:]
    return Pools(texts, split(texts), labels, *roles)


def spread(rows: Int[np.ndarray, " rows"], limit: int) -> Int[np.ndarray, " chosen"]:
    """At most `limit` of `rows`, evenly spaced, because files are often sorted by label."""
    return rows[np.linspace(0, len(rows) - 1, min(limit, len(rows))).astype(int)]


def streams(
    roles: Roles, config: TrainConfig, lengths: Int[np.ndarray, " texts"]
) -> dict[str, Stream]:
    even, replace = config.sampling == "even", config.sampling == "replace"
    return {
        name: Stream(len(rows), config.batch_size, lengths[rows] if even else None, replace)
        for name, rows in roles.items()
    }


class Joined(NamedTuple):
    """One shard's rows from all streams, one stream after another."""

    rows: Int[np.ndarray, " rows"]
    """Of the corpus."""
    real: Bool[np.ndarray, " rows"]
    identity: Int[np.ndarray, " rows"]
    """Keys each row's noise."""
    role: Int[np.ndarray, " rows"]
    """The stream's position among the roles."""


def join_streams(roles: Roles, drawn: Mapping[str, Rows]) -> Joined:
    index = np.concatenate([rows[drawn[name].index] for name, rows in roles.items()])
    real = np.concatenate([drawn[name].real for name in roles])
    slot = np.concatenate([drawn[name].slot for name in roles])
    role = np.arange(len(roles)).repeat(len(index) // len(roles))
    return Joined(index, real, len(roles) * slot + role, role)
