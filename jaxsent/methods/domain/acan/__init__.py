"""Adversarial Category Alignment Network (Qu, Zou, Cheng, Yang and Zhou, NAACL 2019).

A CNN feeds two classifiers. They learn to disagree on target reviews, which exposes the ambiguous
ones, and the CNN learns to make them agree, which moves those reviews off the boundary.
"""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from jaxsent.data import tokenizers
from jaxsent.data.dataset import TrainingData
from jaxsent.data.text import split
from jaxsent.encoders.cnn import Windows
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.domain.acan import analysis, network
from jaxsent.methods.domain.acan.config import AcanConfig
from jaxsent.methods.domain.acan.stages import Task
from jaxsent.methods.domain.distances import DISTANCES
from jaxsent.methods.domain.shares import class_shares
from jaxsent.nn.updates import Weights


def train(config: AcanConfig, data: TrainingData) -> Training:
    task, options = Task.of(config, data), config.acan
    # The source-only model estimates the target's class shares. Its weights do not carry over.
    weights = (yield task.stage()).weights
    source_only = None
    if (options.alignment_weight or options.repeats) and task.pools.can_adapt():
        source_only = functools.partial(task.logits, weights)
        weights = (yield task.stage(task.target_shares(weights))).weights
    adapted = functools.partial(task.logits, weights)
    return Trained(
        Saved(task.lexicon.trimmed(weights), task.lexicon.tokenizer.files()),
        summary=task.lexicon.summary,
        sections=lambda test: [
            *class_shares(data, task.pools, adapted, source_only),
            *analysis.sections(task, weights, data, test),
        ],
    )


class AcanClassifier:
    def __init__(self, config: AcanConfig, saved: Saved) -> None:
        self._config, self._tokenizer = config.model, tokenizers.load(saved.files)
        self._weights = jax.device_put(Weights(**saved.weights))

    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        windows = Windows(self._config, self._tokenizer, split(texts))
        return network.read(self._weights, windows, np.arange(len(texts))).logits, windows.notes()


METHOD = Method(
    AcanConfig,
    train,
    AcanClassifier,
    streams=True,
    plugins=lambda config: [DISTANCES.get(config.acan.distance)],
)
