"""A domain-adversarial network on bag features (Ganin et al., 2016).

Without the reversal it is the Source-only baseline, and on mSDA's features it is DAmSDA.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import PRNGKeyArray, Scalar
from scipy import sparse, special

from jaxsent import engine
from jaxsent.config import Config, TrainConfig, setting
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.data.sharing import shared
from jaxsent.methods.base import Classifier, Method, Saved, Trained, Training
from jaxsent.methods.domain.baselines.features import Features, FeaturesConfig, fit
from jaxsent.methods.domain.pools import Pools, join_streams, streams
from jaxsent.methods.domain.shares import class_shares
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn import losses
from jaxsent.nn.mapping import join_shards
from jaxsent.nn.products import product
from jaxsent.nn.reversal import reverse_gradient


@dataclass(frozen=True)
class DannTrainConfig(TrainConfig):
    learning_rate: float = setting(0.001, "Adam's learning rate.", least=0)


@dataclass(frozen=True)
class DannOptions:
    hidden: int = setting(50, "The sigmoid units of the one hidden layer.", least=1)
    reversal: float = setting(0.1, "The strength of gradient reversal; 0 is source-only.", least=0)


@dataclass(frozen=True)
class DannConfig(Config):
    train: DannTrainConfig = field(default_factory=DannTrainConfig)
    features: FeaturesConfig = field(default_factory=FeaturesConfig)
    dann: DannOptions = field(default_factory=DannOptions)


@dataclass(frozen=True)
class DannProgram:
    classes: int
    hidden: int
    dtype: str

    def init(self, inputs: Any, key: PRNGKeyArray) -> Any:
        """The first layer starts at zero, so that padding the features changes nothing."""
        keys, glorot = jax.random.split(key), jax.nn.initializers.glorot_uniform()
        params = {
            "kernel": jnp.zeros((len(inputs["centre"]), self.hidden)),
            "bias": jnp.zeros(self.hidden),
            "sentiment": glorot(keys[0], (self.hidden + 1, self.classes)),
            "domain": glorot(keys[1], (self.hidden + 1, 2)),
        }
        return params, optax.scale_by_adam().init(params)

    def weights(self, state: Any, inputs: Any) -> Any:
        """The centring is folded into the bias."""
        params = state[0]
        shift = jnp.dot(inputs["centre"], params["kernel"], precision="highest")
        return {key: params[key] for key in ("kernel", "sentiment")} | {
            "bias": params["bias"] - shift
        }

    def step(
        self, state: Any, inputs: Any, batch: Any, key: PRNGKeyArray
    ) -> tuple[Any, engine.Metrics]:
        x, batch = batch["x"].swapaxes(1, 2), {k: v for k, v in batch.items() if k != "x"}
        x, batch = join_shards((x, batch))
        labelled = batch["real"] & (batch["domain"] == 0)

        def objective(params: Any) -> tuple[Scalar, engine.Metrics]:
            summed = product(x - inputs["centre"], params["kernel"], self.dtype)
            hidden = jax.nn.sigmoid(summed + params["bias"])
            sentiment = _head(params["sentiment"], hidden)
            domain = _head(params["domain"], reverse_gradient(hidden, inputs["reversal"]))
            terms = {
                "sentiment_loss": losses.cross_entropy(sentiment, batch["label"], labelled),
                "domain_loss": losses.cross_entropy(domain, batch["domain"], batch["real"]),
            }
            right = {"domain_accuracy": losses.accuracy(domain, batch["domain"], batch["real"])}
            return terms["sentiment_loss"] + terms["domain_loss"], terms | right

        found, metrics = jax.grad(objective, has_aux=True)(state[0])
        directions, adam = optax.scale_by_adam().update(found, state[1])
        return (optax.tree.add_scale(state[0], -inputs["learning_rate"], directions), adam), metrics


def _head(weights: Any, hidden: Any) -> Any:
    """The last row of `weights` is the bias."""
    return (hidden - 0.5) @ weights[:-1] + weights[-1]


def _logits(network: Any, x: Any) -> np.ndarray:
    hidden = special.expit(
        x @ np.asarray(network["kernel"])[: x.shape[1]] + np.asarray(network["bias"])
    )
    return _head(np.asarray(network["sentiment"]), hidden)


@shared
def _featurise(pools: Pools, config: FeaturesConfig) -> tuple[Features, Any]:
    """Every text's features. mSDA's take gigabytes, so a sweep's runs hold one copy."""
    features, counts = fit(pools, config)
    return features, features(counts)


def train(config: DannConfig, data: TrainingData) -> Training:
    pools = Pools.of(data)
    features, x = _featurise(pools, config.features)
    adapt = config.dann.reversal > 0 and pools.can_adapt()
    roles = {"labelled": pools.train} | ({"target": pools.target} if adapt else {})
    dev = x[pools.dev]

    def collate(drawn: Mapping[str, Rows]) -> dict[str, Any]:
        index, real, _, role = join_streams(roles, drawn)
        rows = x[index].toarray() if sparse.issparse(x) else x[index]
        label = np.maximum(pools.labels[index], 0)
        return {"x": Ragged(rows.T, ("features",)), "label": label, "domain": role, "real": real}

    centre = Ragged(np.asarray(x[pools.train].mean(axis=0), np.float32), ("features",))
    result = yield engine.Stage(
        name="dann" if adapt else "source_only",
        program=DannProgram(
            len(data.classes), config.dann.hidden, engine.compute_dtype(config.engine)
        ),
        inputs={
            "centre": centre,
            "learning_rate": config.train.learning_rate,
            "reversal": config.dann.reversal * adapt,
        },
        streams=streams(roles, config.train, np.diff(pools.corpus.text_starts)),
        collate=collate,
        schedule=engine.Schedule.of(config.train, len(pools.train)),
        score=lambda weights: accuracy_and_loss(_logits(weights, dev), data.dev.labels),
        select="-loss",
    )
    network = result.weights | {"kernel": result.weights["kernel"][: x.shape[1]]}
    return Trained(
        features.saved(network),
        summary={"features": config.features.kind, "terms": len(features.terms)},
        sections=lambda test: class_shares(data, pools, lambda rows: _logits(network, x[rows])),
    )


def load(config: DannConfig, saved: Saved) -> Classifier:
    logits = functools.partial(_logits, saved.weights["network"])
    return functools.partial(Features.load(saved).classify, logits=logits)


METHOD = Method(DannConfig, train, load)
