"""A whole method, `word_scores`: each word has a score, and a text's logit is their sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from jaxsent import engine
from jaxsent.config import Config, setting
from jaxsent.data.batching import Rows, Stream
from jaxsent.data.dataset import TrainingData
from jaxsent.methods.base import Classifier, Method, Saved, Trained, Training
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn import losses
from jaxsent.nn.mapping import join_shards

SLOTS = 4096
_vectorizer = HashingVectorizer(n_features=SLOTS)


@dataclass(frozen=True)
class WordScoresConfig(Config):
    rate: float = setting(20.0, "The learning rate of plain SGD.", least=0)


def _features(texts: Sequence[str]) -> np.ndarray:
    return _vectorizer.transform(texts).toarray()


def _logits(weights: Any, features: Any) -> Any:
    return (features @ weights["scores"])[:, None] * np.array([0, 1])


@dataclass(frozen=True)
class Program:
    def init(self, inputs: Any, key: jax.Array) -> Any:
        return {"scores": jnp.zeros(SLOTS)}

    def step(self, state: Any, inputs: Any, batch: Any, key: jax.Array) -> Any:
        features, labels, real = join_shards(batch)
        loss, found = jax.value_and_grad(
            lambda weights: losses.cross_entropy(_logits(weights, features), labels, real)
        )(state)
        return {"scores": state["scores"] - inputs["rate"] * found["scores"]}, {"loss": loss}

    def weights(self, state: Any, inputs: Any) -> Any:
        return state


def train(config: WordScoresConfig, data: TrainingData) -> Training:
    features, dev = _features(data.train.texts), _features(data.dev.texts)

    def collate(drawn: Mapping[str, Rows]) -> Any:
        rows = drawn["labelled"]
        return features[rows.index], data.train.labels[rows.index], rows.real

    result = yield engine.Stage(
        name="scores",
        program=Program(),
        inputs={"rate": config.rate},
        streams={"labelled": Stream(len(features), config.train.batch_size)},
        collate=collate,
        schedule=engine.Schedule.of(config.train, len(features)),
        score=lambda weights: accuracy_and_loss(np.array(_logits(weights, dev)), data.dev.labels),
        select="-loss",
    )
    return Trained(Saved(result.weights))


def load(config: WordScoresConfig, saved: Saved) -> Classifier:
    return lambda texts: (_logits(saved.weights, _features(texts)), [""] * len(texts))


METHOD = Method(WordScoresConfig, train, load, binary_only=True)
