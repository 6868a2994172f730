"""A cross-domain task's texts as one corpus, with the rows of each role."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from jaxsent.data.dataset import TrainingData
from jaxsent.data.text import Corpus, split, starts


@dataclass(frozen=True)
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
    def of(cls, data: TrainingData, test_vocabulary: bool) -> "Pools":
        """With `test_vocabulary`, the corpus ends with the test texts, which have no role."""
        parts = [data.train.texts, data.dev.texts, data.source_unlabelled, data.target_unlabelled]
        _, dev, unlabelled, target, end = starts(np.array([len(part) for part in parts]))
        texts = [text for part in parts for text in part] + data.test_texts * test_vocabulary
        labels = np.full(len(texts), -1, np.int32)
        labels[:unlabelled] = np.concatenate([data.train.labels, data.dev.labels])
        rows = np.arange(end)
        return cls(
            texts, split(texts), labels, rows[:dev], rows[dev:unlabelled], rows[:target], rows[target:]
        )
