"""ACAN's part of the report: each filter's top trigrams, and a map of the features."""

from typing import Any

import numpy as np

from jaxsent.data.dataset import Labelled, TrainingData
from jaxsent.data.text import split
from jaxsent.encoders.cnn import Windows
from jaxsent.methods.domain.acan import network
from jaxsent.methods.domain.acan.stages import Task
from jaxsent.methods.domain.pools import Pools, spread
from jaxsent.nn.updates import Weights
from jaxsent.report import sections as parts

_ROWS, _POINTS, _CLASSES, _FILTERS, _TRIGRAMS = 4000, 1000, 10, 10, 4
_SPECIFIC_RATIO, _SPECIFIC_USES = 5, 3


def sections(
    task: Task, weights: Weights, data: TrainingData, test: Labelled | None
) -> list[dict[str, Any]]:
    names = [str(label) for label in data.classes][:_CLASSES]
    return [_trigrams(task, weights, names), _feature_map(task, weights, names, data, test)]


def target_specific(pools: Pools) -> np.ndarray:
    """For each word of the corpus, whether the target uses it far more often than the source."""
    source, target = pools.corpus.counts(pools.source), pools.corpus.counts(pools.target)
    more = target * float(source.sum()) >= _SPECIFIC_RATIO * source * float(target.sum())
    return more & (target >= _SPECIFIC_USES)


def _trigrams(task: Task, weights: Weights, names: list[str]) -> dict[str, Any]:
    pools, windows = task.pools, task.windows
    rows = spread(pools.target if len(pools.target) else pools.train, _ROWS)
    pooled, middle = map(np.asarray, network.read(weights, windows, rows).encoding)
    specific = target_specific(pools)

    def word(row: int, position: int) -> tuple[str, bool]:
        if not 0 <= position < windows.lengths[row]:
            return "*", False
        token = pools.corpus.tokens[windows.origin[windows.bounds[row] + position]]
        return pools.corpus.words[token], bool(specific[token])

    def top(column: int) -> list[parts.Phrase]:
        found: dict[parts.Phrase, None] = {}
        for index in np.argsort(-pooled[:, column], kind="stable"):
            if len(found) == _TRIGRAMS or pooled[index, column] <= 0:
                break
            found[tuple(word(rows[index], middle[index, column] + j) for j in (-1, 0, 1))] = None
        return list(found)

    kernel = weights.network["classifiers"]["kernel"].mean(axis=0)
    leaning = kernel - kernel.mean(axis=1, keepdims=True)
    entries = [
        parts.Filters(name, {str(f): top(f) for f in np.argsort(-leaning[:, label])[:_FILTERS]})
        for label, name in enumerate(names)
    ]
    caption = (
        "The filters that lean most toward each class, and the "
        f"{'target' if len(pools.target) else 'training'} phrases that excite them most. "
        f"Bold words are at least {_SPECIFIC_RATIO} times as frequent in the target as in the "
        "source, and * is the edge of a text."
    )
    return parts.filters("Top trigrams", caption, entries)


def _feature_map(
    task: Task, weights: Weights, names: list[str], data: TrainingData, test: Labelled | None
) -> dict[str, Any]:
    pools, rows = task.pools, spread(task.pools.train, _POINTS)
    sets = {"source": (network.read(weights, task.windows, rows), pools.labels[rows])}
    caption = f"The first two principal components of the features of {data.source} (source)"
    if test is not None:
        rows = spread(np.arange(len(test.texts)), _POINTS)
        corpus = split([test.texts[row] for row in rows])
        windows = Windows(task.config.model, task.lexicon.tokenizer, corpus)
        sets["target"] = network.read(weights, windows, np.arange(len(rows))), test.labels[rows]
        caption += " and the test texts (target), by their true labels"
    elif len(pools.target):
        reading = network.read(weights, task.windows, spread(pools.target, _POINTS))
        sets["target"] = reading, reading.logits.argmax(axis=1)
        caption += f" and of {data.target} (target), the latter by predicted label"
    if "target" in sets:
        unsure = np.mean(np.exp(sets["target"][0].logits).max(axis=1) <= 0.6)
        caption += f". For {unsure:.1%} of the target's, no class has a probability above 0.6"

    features = np.concatenate([reading.encoding.pooled for reading, _ in sets.values()])
    centre = features.mean(axis=0)
    axes = np.linalg.svd(features - centre, full_matrices=False)[2][:2]
    axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0)))
    groups = []
    for domain, (reading, labels) in sets.items():
        points = ((np.asarray(reading.encoding.pooled) - centre) @ axes.T).astype(float).round(3)
        groups += [
            parts.Points(domain, name, points[labels == label].tolist())
            for label, name in enumerate(names)
        ]
    return parts.scatter("Features", f"{caption}.", groups)
