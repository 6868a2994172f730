"""Encode, then classify: a frozen encoder's vectors feed an MLP for slot 1 and one for slot 3."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from scipy.special import expit, softmax

from jaxsent import engine
from jaxsent.config import AspectDataConfig, Config, setting
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.batching import Rows
from jaxsent.encoders.recurrent import Noise
from jaxsent.errors import UserError
from jaxsent.methods import supervised
from jaxsent.methods.aspect import scoring
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import Detection, Lessons, Query, Verdict
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.encoding import Encoder, described
from jaxsent.nn.losses import Terms
from jaxsent.nn.noise import dropout
from jaxsent.nn.products import product
from jaxsent.nn.updates import Weights

_LIMIT, _ROWS_AT_ONCE = 200, 4096


@dataclass(frozen=True)
class MlpConfig:
    encoder: str | None = setting(None, "The run of an autoencoder or a tree_lstm.", path=True)
    pooled: bool = setting(True, "Add the mean and maximum of the encoder's tokens to its code.")
    standardise: bool = setting(True, "Give each feature a mean of 0 and a deviation of 1.")
    category_layers: list[int] = setting([256], "The widths of slot 1's hidden layers.")
    category_dropout: list[float] = setting([0.5], "The dropout after each.")
    polarity_layers: list[int] = setting([256], "The widths of slot 3's hidden layers.")
    polarity_dropout: list[float] = setting([0.5], "The dropout after each.")
    multilabel: bool = setting(True, "A sigmoid for each category; false is one softmax.")
    aspect_input: bool = setting(True, "Tell slot 3 the category.")
    context: bool = setting(True, "Let neighbouring sentences sway a polarity, as dev decides.")


@dataclass(frozen=True)
class EncodeClassifyConfig(Config):
    data: AspectDataConfig = field(default_factory=AspectDataConfig)
    train: supervised.SupervisedConfig = field(default_factory=supervised.SupervisedConfig)
    model: MlpConfig = field(default_factory=MlpConfig)


def check(config: EncodeClassifyConfig) -> None:
    for head in ("category", "polarity"):
        widths, rates = (getattr(config.model, f"{head}_{key}") for key in ("layers", "dropout"))
        if len(widths) != len(rates) or min(widths, default=1) < 1 or any(r // 1 for r in rates):
            raise UserError(
                f"model.{head}_layers needs widths of at least 1, and model.{head}_dropout a rate "
                "from 0 to below 1 for each of them."
            )


class Picked(NamedTuple):
    ids: Any  # [rows] The features take the place of an embedding table, with a row an example.


class Batch(NamedTuple):
    text: Picked
    targets: Any  # [rows, classes]
    real: Any  # [rows]
    identity: Any  # [rows]


class Mlp(nn.Module):
    widths: tuple[int, ...]
    rates: tuple[float, ...]
    classes: int
    multilabel: bool
    dtype: str = "float32"

    @nn.nowrap
    def example(self) -> Batch:
        one = jnp.zeros(1, int)
        return Batch(Picked(one), jnp.zeros((1, self.classes)), one > 0, one)

    @nn.compact
    def __call__(
        self, x: Float[Array, "rows width"], noise: Noise | None = None, identity: Any = None
    ) -> Float[Array, "rows classes"]:
        for layer, width in enumerate((*self.widths, self.classes)):
            x = nn.relu(x) if layer else x
            if noise:
                rate = (noise.vector_dropout, *self.rates)[layer]
                x = dropout(jax.random.fold_in(noise.key, layer), x, identity, rate)
            kernel = self.param(
                f"kernel_{layer}", nn.initializers.glorot_uniform(), (x.shape[1], width)
            )
            x = product(x, kernel, self.dtype) + self.param(
                f"bias_{layer}", nn.initializers.zeros, (width,)
            )
        return x

    def losses(self, logits: Array, targets: Array) -> Float[Array, " rows"]:
        if self.multilabel:
            return optax.sigmoid_binary_cross_entropy(logits, targets).sum(axis=1)
        return optax.softmax_cross_entropy(logits, targets)

    def terms(self, features: Array, batch: Batch, noise: Noise | None) -> Terms:
        losses = self.losses(self(features, noise, batch.identity), batch.targets)
        return {"loss": (losses.sum(where=batch.real), batch.real.sum())}


def _heads(model: MlpConfig, scheme: Scheme) -> dict[str, Mlp]:
    category = tuple(model.category_layers), tuple(model.category_dropout)
    polarity = tuple(model.polarity_layers), tuple(model.polarity_dropout)
    heads = {"categories": Mlp(*category, len(scheme.categories), model.multilabel)}
    return (heads if scheme.categories else {}) | {
        "polarity": Mlp(*polarity, len(scheme.classes), False)
    }


@functools.partial(jax.jit, static_argnums=0)
def _apply(mlp: Mlp, params: Any, features: Array) -> Any:
    return mlp.apply({"params": params}, features)


def _logits(mlp: Mlp, params: Any, features: np.ndarray) -> Float[np.ndarray, "rows classes"]:
    function, rows = functools.partial(_apply, mlp), np.arange(len(features))
    return engine.map_rows(function, params, lambda own: features[own.index], rows)


def _joined(
    model: MlpConfig, scheme: Scheme, x: np.ndarray, queries: Sequence[Query]
) -> np.ndarray:
    """Slot 3's inputs. The category's mark is scaled up, or the many features would drown it."""
    texts, _, categories = zip(*queries, strict=True)
    marks = np.eye(len(scheme.categories) + 1, dtype=np.float32)[list(categories), 1:]
    marks = marks * x.shape[1] ** 0.25 if model.aspect_input else marks[:, :0]
    return np.concatenate([x[list(texts)], marks], axis=1)


def _standard(x: np.ndarray, weights: Any) -> np.ndarray:
    """A feature that hardly varied in training must not swamp the rest when it does."""
    return ((x - weights["mean"]) / weights["deviation"]).clip(-6, 6)


class MlpReader:
    limit, finds_terms = _LIMIT, False

    def __init__(self, model: MlpConfig, saved: Saved, scheme: Scheme) -> None:
        self._model, self._scheme, self._weights = model, scheme, saved.weights
        self._encoder, self._heads = (
            Encoder.of(described(saved.files), saved),
            _heads(model, scheme),
        )
        self.finds_categories = "categories" in self._heads
        self._last: Any = None, None

    def _features(self, texts: Sequence[str]) -> tuple[np.ndarray, list[str]]:
        """Both slots, and each threshold that dev tries, ask about the same texts."""
        last = self._last
        if last[0] != list(texts):
            x, notes = self._encoder.vectors(texts, self._model.pooled)
            x = _standard(x, self._weights)
            self._last = last = list(texts), (x, notes)
        return last[1]

    def _run(self, head: str, features: np.ndarray) -> np.ndarray:
        return _logits(self._heads[head], self._weights[head], features)

    def judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]:
        (x, notes), verdicts = self._features(texts), []
        for start in range(0, len(queries), _ROWS_AT_ONCE):
            own = queries[start : start + _ROWS_AT_ONCE]
            logits = self._run("polarity", _joined(self._model, self._scheme, x, own))
            verdicts += [Verdict(row, notes[q.text]) for row, q in zip(logits, own, strict=True)]
        return verdicts

    def detect(self, texts: Sequence[str]) -> Iterator[Detection]:
        if not texts:
            return iter(())
        x, notes = self._features(texts)
        logits = self._run("categories", x)
        return map(
            Detection, expit(logits) if self._model.multilabel else softmax(logits, 1), notes
        )


Examples = tuple[Float[np.ndarray, "rows width"], Float[np.ndarray, "rows classes"]]


def _examples(
    head: str, model: MlpConfig, scheme: Scheme, x: np.ndarray, lessons: Lessons
) -> Examples:
    """A row for each opinion, or under `multilabel` a row of slot 1 for each sentence."""
    if head == "polarity":
        own = lessons.labelled()
        return _joined(model, scheme, x, own.queries), np.eye(len(scheme.classes))[own.labels]
    pairs = [(query.text, query.category - 1) for query in lessons.queries if query.category]
    texts, numbers = np.array(pairs, int).reshape(-1, 2).T
    if not model.multilabel:
        return x[texts], np.eye(len(scheme.categories))[numbers]
    targets = np.zeros((len(x), len(scheme.categories)))
    targets[texts, numbers] = 1
    return x, targets


def _stage(
    name: str, config: EncodeClassifyConfig, mlp: Mlp, train: Examples, dev: Examples
) -> engine.Stage:
    def collate(rows: Rows) -> Batch:
        return Batch(Picked(rows.index), train[1][rows.index], rows.real, rows.slot)

    def score(weights: Weights) -> dict[str, float]:
        logits, targets = _logits(mlp, weights.network, dev[0]), dev[1]
        right = np.take_along_axis(targets, logits.argmax(axis=1)[:, None], 1).sum()
        loss = np.mean(mlp.losses(logits, targets))  # type: ignore[arg-type]
        return {"loss": float(loss), "accuracy": right / max(targets.any(axis=1).sum(), 1)}

    frozen = dataclasses.replace(config.train, embedding_rate=0.0)
    network = mlp.clone(dtype=engine.compute_dtype(config.engine))
    return supervised.stage(
        name, frozen, network, train[0], np.ones(len(train[0]), int), collate, score, "-loss"
    )


def train(config: EncodeClassifyConfig, data: AspectData) -> Training:
    model, scheme = config.model, data.scheme
    if model.encoder is None:
        raise UserError(
            "This method needs a trained encoder. Train autoencoder or tree_lstm, and give its run "
            "folder as model.encoder=RUN."
        )
    encoder = Encoder.borrow(model.encoder)
    lessons = [Lessons.of(part, scheme, _LIMIT) for part in (data.train, data.dev)]
    features = [encoder.vectors(own.texts, model.pooled)[0] for own in lessons]
    mean, deviation = features[0].mean(axis=0), features[0].std(axis=0) + 1e-3
    if not model.standardise:
        mean, deviation = np.zeros_like(mean), np.ones_like(mean)
    weights = {"mean": mean, "deviation": deviation}
    features = [_standard(own, weights) for own in features]
    weights |= {"network": {"encoder": encoder.weights.network}, "table": encoder.weights.table}
    for name, mlp in _heads(model, scheme).items():
        examples = map(functools.partial(_examples, name, model, scheme), features, lessons)
        weights[name] = (yield _stage(name, config, mlp, *examples)).weights.network
    reader = MlpReader(model, saved := Saved(weights, encoder.files()), scheme)
    found = scoring.trained(reader, data, saved, {"features": len(mean)}, model.context)
    return dataclasses.replace(found, highlights=encoder.highlights)


def load(config: EncodeClassifyConfig, saved: Saved) -> Analyst:
    return Analyst.load(saved.files, functools.partial(MlpReader, config.model, saved))


METHOD = Method(EncodeClassifyConfig, train, load, check=check)
