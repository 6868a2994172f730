"""A cross-domain task's texts as one corpus, with the rows of each role."""

import functools
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxsent import engine
from jaxsent.config import TrainConfig
from jaxsent.data import labels as naming
from jaxsent.data.batching import Rows, Stream
from jaxsent.data.dataset import TrainingData
from jaxsent.data.sharing import shared
from jaxsent.data.text import Corpus, split, starts

log = logging.getLogger(__name__)
Roles = Mapping[str, Int[np.ndarray, " rows"]]
"""For each stream, its rows of the corpus."""
Fetch = Callable[[np.ndarray], tuple[list[str], np.ndarray]]
"""The texts and labels of some rows."""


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
    on_disk: Mapping[str, tuple[int, Fetch]]
    """For each role whose rows above are only a sample: the size of the whole, and its reader."""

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
    on_disk, classes = {}, data.classes

    def fetch(whole: Any, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
        found = whole.read(rows.tolist())
        return found.texts, naming.encode(found, classes) if whole.labelled else 0 * rows - 1

    for role, part in (("labelled", "train"), ("source", "train"), ("target", "unlabelled")):
        if whole := data.streamed.get(part):
            on_disk[role] = len(whole), functools.partial(fetch, whole)
    return Pools(texts, split(texts), labels, *roles, on_disk)


def spread(rows: Int[np.ndarray, " rows"], limit: int) -> Int[np.ndarray, " chosen"]:
    """At most `limit` of `rows`, evenly spaced, because files are often sorted by label."""
    return rows[np.linspace(0, len(rows) - 1, min(limit, len(rows))).astype(int)]


def streams(
    roles: Roles, config: TrainConfig, lengths: Int[np.ndarray, " texts"]
) -> dict[str, Stream]:
    return {n: Stream.of(config.sampling, config.batch_size, lengths[r]) for n, r in roles.items()}


def feed(
    pools: Pools, tokens: Any, roles: Roles, config: TrainConfig, collator: Callable[..., Any]
) -> dict[str, Any]:
    """A stage's streams, collate and schedule. `collator(pools, tokens)` makes a collate.

    If some roles are on disk, each shard's rows are read and tokenised as pools of their own.
    """
    own = streams(roles, config, tokens.lengths)
    for role in own.keys() & pools.on_disk.keys():
        own[role] = Stream(pools.on_disk[role][0], config.batch_size, None, own[role].replace)

    def from_disk(drawn: Mapping[str, Rows]) -> Any:
        texts: list[str] = []
        labels, places = [], dict.fromkeys(("source", "target"), np.zeros(0, int))
        for role, rows in drawn.items():
            places[role] = len(texts) + np.arange(len(rows.index))
            if role in pools.on_disk:
                found = pools.on_disk[role][1](rows.index)
            else:
                found = (
                    [pools.texts[n] for n in roles[role][rows.index]],
                    pools.labels[roles[role][rows.index]],
                )
            texts += found[0]
            labels.append(found[1])
        few = replace(pools, texts=texts, corpus=split(texts), labels=np.concatenate(labels))
        few = replace(
            few, train=places["labelled"], source=places["source"], target=places["target"]
        )
        renumbered = {
            r: replace(rows, index=np.arange(len(rows.index))) for r, rows in drawn.items()
        }
        return collator(few, tokens.again(few.corpus))(renumbered)

    return {
        "streams": own,
        "collate": from_disk if own.keys() & pools.on_disk.keys() else collator(pools, tokens),
        "schedule": engine.Schedule.of(config, own["labelled"].size),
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
