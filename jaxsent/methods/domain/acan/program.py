"""One iteration of ACAN: align the domains, expose ambiguous target reviews, and move them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxsent.encoders.cnn import Blocks, Cnn
from jaxsent.engine import Metrics
from jaxsent.methods.domain import distances
from jaxsent.methods.domain.acan import network
from jaxsent.methods.domain.acan.network import Classifiers, classify, twice
from jaxsent.nn import losses, noise, updates
from jaxsent.nn.mapping import join_shards, map_shards
from jaxsent.nn.segments import take
from jaxsent.nn.updates import SparseRmsprop, Weights


class Inputs(NamedTuple):
    """One run's first embeddings and settings; `AcanConfig` explains the latter."""

    table: Any
    shares: Any
    """Of each class in the target, by the source-only model."""
    steps: int
    ramp_levels: int
    learning_rate: float
    embedding_rate: float
    averaging: float
    alignment: float
    discrepancy: float
    regulariser: float
    margin: float
    dropout: float
    word_dropout: float
    max_norm: float


class Batch(NamedTuple):
    aligning: Blocks
    """The labelled rows and, given a distance, the source pool's and then the target pool's."""
    moving: Blocks | None
    """The same labelled and target rows. The later updates have no use for the source pool's."""
    label: Any  # [rows]
    slot: Any  # [rows] Keys each row's noise.
    real: dict[str, Any]  # [rows] for each stream


class State(NamedTuple):
    weights: Weights
    aligner: Any
    exposer: Any
    mover: Any
    """Each of the three updates has an RMSprop state of its own."""
    step: Scalar
    average: Any


class Keys(NamedTuple):
    """One update's noise."""

    words: PRNGKeyArray
    features: PRNGKeyArray


@dataclass(frozen=True)
class AcanProgram:
    generator: Cnn
    classes: int
    optimizer: SparseRmsprop
    distance: distances.Distance | None
    match_classes: bool
    repeats: int
    all_pairs: bool
    blanks_words: bool

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        first, second = jax.random.split(key)
        generator = self.generator.init(first, inputs.table[:1], Blocks.example(), 1)["params"]
        classifiers = network.init_classifiers(second, self.generator.filters, self.classes)
        weights = Weights({"generator": generator, "classifiers": classifiers}, inputs.table)
        exposer = mover = None
        if self.repeats:
            exposer = self.optimizer.dense().init(classifiers)
            mover = self.optimizer.init(Weights(generator, inputs.table))
        aligner = self.optimizer.init(weights)
        return State(weights, aligner, exposer, mover, jnp.zeros((), int), weights.network)

    def weights(self, state: State, inputs: Inputs) -> Weights:
        return state.weights._replace(network=state.average)

    def step(
        self, state: State, inputs: Inputs, batch: Batch, key: PRNGKeyArray
    ) -> tuple[State, Metrics]:
        iteration = _Iteration(self, inputs, batch)
        keys = [Keys(*jax.random.split(own)) for own in jax.random.split(key, 2 + self.repeats)]
        state, metrics = iteration.align(state, keys[0])
        if self.repeats:
            state, predicted = iteration.expose(state, keys[1])
            for own in keys[2:]:
                state, moved = iteration.move(state, predicted, own)
            metrics |= moved
        average = updates.average(
            state.average, state.weights.network, inputs.averaging, state.step
        )
        return state._replace(step=state.step + 1, average=average), metrics


class _Iteration:
    """The three updates, on the batch that they share."""

    def __init__(self, program: AcanProgram, inputs: Inputs, batch: Batch) -> None:
        self.program, self.inputs, self.batch = program, inputs, batch
        self.label, self.slot, self.real = join_shards((batch.label, batch.slot, batch.real))
        self.rates = inputs.learning_rate, inputs.embedding_rate

    def features(
        self, generator: Any, embedded: Array, blocks: Any, streams: int, key: PRNGKeyArray | None
    ) -> Float[Array, "streams batch filters"]:
        shards, rows = self.batch.slot.shape

        def shard(embedded: Array, blocks: Blocks) -> Array:
            if key is not None and self.program.blanks_words:
                # A word is blanked wherever it stands, so that it is still projected only once.
                embedded *= noise.keep_mask(key, blocks.ids, self.inputs.word_dropout)[:, None]
            apply: Any = self.program.generator.apply
            return apply({"params": generator}, embedded, blocks, streams * rows).pooled

        pooled = map_shards(shard)(embedded, blocks).reshape(shards, streams, rows, -1)
        return pooled.swapaxes(0, 1).reshape(streams, shards * rows, -1)

    def noisy(self, classifiers: Classifiers, features: Array, key: PRNGKeyArray) -> Array:
        dropped = noise.dropout(key, twice(features), self.slot, self.inputs.dropout)
        return classify(classifiers, dropped)

    def both_losses(
        self, classifiers: Classifiers, labelled: Array, target: Array, key: PRNGKeyArray
    ) -> tuple[Scalar, Scalar]:
        """The classification loss and the discrepancy."""
        first, second = jax.random.split(key)
        logits = self.noisy(classifiers, labelled, first), self.noisy(classifiers, target, second)
        return (
            network.classification(logits[0], self.label, self.real["labelled"]),
            network.discrepancy(logits[1], self.real["target"]),
        )

    def align(self, state: State, keys: Keys) -> tuple[State, Metrics]:
        """Everything descends on classification and the distance between the domains."""
        program, blocks, real = self.program, self.batch.aligning, self.real

        def objective(params: Any, embedded: Array) -> tuple[Scalar, Metrics]:
            streams, classifiers = 3 if program.distance else 1, params["classifiers"]
            labelled, *pools = self.features(
                params["generator"], embedded, blocks, streams, keys.words
            )
            logits = self.noisy(classifiers, labelled, keys.features)
            loss = network.classification(logits, self.label, real["labelled"])
            right = losses.accuracy(network.vote(logits), self.label, real["labelled"])
            metrics = {"sentiment_loss": loss, "accuracy": right}
            if program.distance is None:
                return loss, metrics
            by_source, by_target = (distances.uniform(real[name]) for name in ("source", "target"))
            if program.match_classes:
                predicted = network.vote(classify(classifiers, twice(pools[0]))).argmax(axis=1)
                by_source = distances.with_shares(predicted, real["source"], self.inputs.shares)
            gap = program.distance(pools[0], pools[1], by_source, by_target)
            return loss + self.inputs.alignment * gap, metrics | {"alignment_loss": gap}

        found, metrics = updates.gradients(objective, state.weights, blocks.ids)
        weights, aligner = program.optimizer.update(state.weights, state.aligner, found, self.rates)
        limited = network.limit_norm(weights.network["classifiers"], self.inputs.max_norm)
        return state._replace(weights=_with(weights, classifiers=limited), aligner=aligner), metrics

    def expose(self, state: State, keys: Keys) -> tuple[State, Array]:
        """The classifiers learn to disagree on the target, and then label it without dropout.

        Unless words are blanked, the generator's pass is the first `move`'s, and XLA does it once.
        """
        params, blocks = state.weights.network, self.batch.moving
        assert blocks is not None
        embedded = take(state.weights.table, blocks.ids)
        labelled, target = self.features(params["generator"], embedded, blocks, 2, None)

        def objective(classifiers: Classifiers) -> Scalar:
            loss, disagreement = self.both_losses(classifiers, labelled, target, keys.features)
            return loss - self.inputs.discrepancy * disagreement

        found = jax.grad(objective)(params["classifiers"])
        directions, exposer = self.program.optimizer.dense().update(found, state.exposer)
        classifiers = optax.tree.add_scale(params["classifiers"], -self.rates[0], directions)
        classifiers = network.limit_norm(classifiers, self.inputs.max_norm)
        state = state._replace(
            weights=_with(state.weights, classifiers=classifiers), exposer=exposer
        )
        return state, network.vote(classify(classifiers, twice(target))).argmax(axis=1)

    def move(self, state: State, predicted: Array, keys: Keys) -> tuple[State, Metrics]:
        """The generator learns to make the classifiers agree, and to cluster the target."""
        inputs, params, blocks = self.inputs, state.weights.network, self.batch.moving
        assert blocks is not None
        share = network.ramp(state.step * inputs.ramp_levels // inputs.steps / inputs.ramp_levels)

        def objective(generator: Any, embedded: Array) -> tuple[Scalar, Metrics]:
            labelled, target = self.features(generator, embedded, blocks, 2, keys.words)
            loss, disagreement = self.both_losses(
                params["classifiers"], labelled, target, keys.features
            )
            pairwise = network.regulariser(
                target, predicted, self.real["target"], inputs.margin, self.program.all_pairs
            )
            loss += inputs.discrepancy * disagreement + share * inputs.regulariser * pairwise
            return loss, {"discrepancy_loss": disagreement, "regulariser_loss": pairwise}

        own = Weights(params["generator"], state.weights.table)
        found, metrics = updates.gradients(objective, own, blocks.ids)
        own, mover = self.program.optimizer.update(own, state.mover, found, self.rates)
        weights = Weights(params | {"generator": own.network}, own.table)
        return state._replace(weights=weights, mover=mover), metrics


def _with(weights: Weights, **parts: Any) -> Weights:
    return weights._replace(network=weights.network | parts)
