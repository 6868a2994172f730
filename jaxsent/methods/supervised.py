"""One update a step on labelled rows, for any network that states its own losses."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jaxsent import engine
from jaxsent.config import TrainConfig, setting
from jaxsent.data.batching import Ragged, Rows, Stream
from jaxsent.encoders.recurrent import Noise
from jaxsent.nn import losses, updates
from jaxsent.nn.adagrad import Adagrad
from jaxsent.nn.losses import Terms
from jaxsent.nn.mapping import map_shards
from jaxsent.nn.updates import Optimizer, SparseAdam, SparseSgd, State, Weights


@dataclass(frozen=True)
class SupervisedConfig(TrainConfig):
    optimizer: Literal["adam", "adagrad", "adagrad_sgd", "nesterov", "sgd"] = setting(
        "adam", "The network's rule. The embeddings take plain SGD, except under adagrad."
    )
    learning_rate: float = setting(0.002, "The rate for the network.", least=0)
    embedding_rate: float = setting(0.0, "The rate for the embeddings.", least=0)
    momentum: float = setting(0.0, "Momentum, for adagrad and nesterov.", least=0, below=1)
    clip: float = setting(
        5.0, "The largest gradient norm: a tensor's for adam, the whole for sgd.", least=1e-6
    )
    summed: bool = setting(False, "Sum the loss over the batch, in place of its mean.")
    l2: float = setting(0.0, "The weight of the network's squared norm in the loss.", least=0)
    averaging: float = setting(
        0.99, "The decay of a moving average of the network, which predicts.", least=0, below=1
    )
    dropout: float = setting(0.3, "Dropout before the output layers.", least=0, below=1)
    vector_dropout: float = setting(0.3, "Dropout within word vectors.", least=0, below=1)
    word_dropout: float = setting(0.05, "The share of words blanked in a step.", least=0, below=1)


class Inputs(NamedTuple):
    """One run's first embeddings and settings."""

    table: Any
    given: Any
    """The first weights of those parts of the network that do not start at random."""
    learning_rate: float
    embedding_rate: float
    l2: float
    averaging: float
    dropout: float
    vector_dropout: float
    word_dropout: float


@dataclass(frozen=True)
class Supervised:
    network: Any
    """A Flax module with `example()`, which gives a batch, and `terms(embedded, batch, noise)`.

    A batch has the embedding rows in use as `text.ids`."""
    optimizer: Optimizer
    summed: bool
    penalised: bool
    frozen: bool
    """Whether the embeddings stay as they are, and so need no gradient."""

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        given = inputs.table[:1], self.network.example(), None
        params = self.network.init(key, *given, method="terms")["params"] | inputs.given
        return State.first(Weights(params, inputs.table), self.optimizer)

    def weights(self, state: State, inputs: Inputs) -> Weights:
        return state.weights._replace(network=state.average)

    def objective(
        self,
        params: Any,
        embedded: Float[Array, "shards distinct width"],
        batch: Any,
        inputs: Inputs,
        key: PRNGKeyArray,
    ) -> tuple[Scalar, engine.Metrics]:
        noise = Noise(key, *(getattr(inputs, name) for name in Noise._fields[1:]))

        def shard(embedded: Array, batch: Any) -> Terms:
            return self.network.apply({"params": params}, embedded, batch, noise, method="terms")

        terms = jax.tree.map(jnp.sum, map_shards(shard)(embedded, batch))
        means = losses.means(terms)
        parts = [terms[n][0] if self.summed else means[n] for n in terms if n.endswith("loss")]
        if self.penalised:
            parts.append(inputs.l2 * optax.tree.norm(params, squared=True))
        return jnp.sum(jnp.array(parts)), means

    def step(
        self, state: State, inputs: Inputs, batch: Any, key: PRNGKeyArray
    ) -> tuple[State, engine.Metrics]:
        def objective(params: Any, embedded: Array) -> tuple[Scalar, engine.Metrics]:
            embedded = jax.lax.stop_gradient(embedded) if self.frozen else embedded
            return self.objective(params, embedded, batch, inputs, key)

        found, metrics = updates.gradients(objective, state.weights, batch.text.ids)
        rates = inputs.learning_rate, inputs.embedding_rate
        weights, optimizer = self.optimizer.update(
            state.weights, state.optimizer, found, rates, key
        )
        average = updates.average(state.average, weights.network, inputs.averaging, state.step)
        return State(weights, optimizer, state.step + 1, average), metrics


def _optimizer(config: SupervisedConfig) -> Optimizer:
    if config.optimizer == "adam":
        return SparseAdam(config.clip)
    if config.optimizer == "sgd":
        return SparseSgd(clip=config.clip)
    if config.optimizer == "nesterov":
        return SparseSgd(momentum=config.momentum)
    return Adagrad(config.momentum, table=config.optimizer == "adagrad")


def stage(
    name: str,
    config: SupervisedConfig,
    network: Any,
    table: Float[np.ndarray, "vocabulary width"],
    lengths: Int[np.ndarray, " rows"],
    collate: Callable[[Rows], Any],
    score: Callable[[Weights], dict[str, float]],
    select: str | None,
    given: Any = None,
) -> engine.Stage:
    """Train `network` on rows that have these `lengths`."""
    rule = _optimizer(config)
    settings: dict[str, Any] = dataclasses.asdict(config)
    settings |= {"table": Ragged(table, ("vocabulary",)), "given": given or {}}
    return engine.Stage(
        name=name,
        program=Supervised(network, rule, config.summed, config.l2 > 0, not config.embedding_rate),
        inputs=Inputs(**{key: settings[key] for key in Inputs._fields}),
        streams={"labelled": Stream.of(config.sampling, config.batch_size, lengths)},
        collate=lambda drawn: collate(drawn["labelled"]),
        schedule=engine.Schedule.of(config, len(lengths)),
        score=score,
        select=select,
        # Short texts collate quickly, and their few rows vary much in size.
        probed_steps=max(32_768 // config.batch_size, 32),
    )
