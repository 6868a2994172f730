"""One training iteration of HATN, or of a baseline with the same heads."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jaxsent.engine import Metrics
from jaxsent.methods.domain.hatn.network import (
    Batch,
    Logits,
    Network,
    Perturbation,
    loss_terms,
    reversal_strength,
)
from jaxsent.nn import losses, updates
from jaxsent.nn.mapping import join_shards, map_shards
from jaxsent.nn.updates import Optimizer, State, Weights


class Inputs(NamedTuple):
    """One run's first embeddings and settings; `HatnConfig` explains the latter."""

    table: Any
    eval_every: int
    evaluations: int
    learning_rate: float
    embedding_rate: float
    rate_floor: float
    reversal: float
    pivot_weight: float
    head_decay: float
    dropout: float
    word_dropout: float
    averaging: float


def annealing(step: Scalar, inputs: Inputs) -> tuple[Scalar, Scalar]:
    """The share of the learning rates and the reversal strength. Both change at evaluations."""
    progress = step // inputs.eval_every / inputs.evaluations
    share = jnp.maximum((1 + 10 * progress) ** -0.75, inputs.rate_floor)
    return share, jnp.minimum(reversal_strength(progress), inputs.reversal)


@dataclass(frozen=True)
class HatnProgram:
    network: Network
    optimizer: Optimizer
    adapt: bool
    two_updates: bool

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        one_word = Batch(self.network.example(), jnp.zeros(1, int))
        params = self.network.init(key, inputs.table[:1], one_word)["params"]
        return State.first(Weights(params, inputs.table), self.optimizer)

    def weights(self, state: State, inputs: Inputs) -> Weights:
        return state.weights._replace(network=state.average)

    def logits(
        self,
        params: Any,
        embedded: Float[Array, "shards distinct width"],
        batch: Batch,
        train: Perturbation,
    ) -> Logits:
        def shard(embedded: Array, batch: Batch) -> Any:
            return self.network.apply({"params": params}, embedded, batch, train)[0]

        return join_shards(map_shards(shard)(embedded, batch))

    def step(
        self, state: State, inputs: Inputs, batch: Batch, key: PRNGKeyArray
    ) -> tuple[State, Metrics]:
        share, reversal = annealing(state.step, inputs)
        rates = inputs.learning_rate * share, inputs.embedding_rate * share
        targets = join_shards(batch.targets)
        scale = {"sentiment": 1.0, "domain": 1.0}
        scale |= dict.fromkeys(["pivots_labelled", "pivots_mixed"], inputs.pivot_weight)

        def update(state: State, names: set[str], key: PRNGKeyArray) -> tuple[State, Metrics]:
            """Descend on the sum of the named terms."""
            pass_key, update_key = jax.random.split(key)
            train = Perturbation(pass_key, inputs.dropout, inputs.word_dropout, reversal)

            def objective(params: Any, embedded: Array) -> tuple[Scalar, Metrics]:
                logits = self.logits(params, embedded, batch, train)
                terms = loss_terms(params, logits, targets, inputs.head_decay, self.adapt)
                right = {
                    "accuracy": losses.accuracy(logits.sentiment, targets.label, targets.labelled)
                }
                if "domain" in terms and logits.domain is not None:
                    right["domain_accuracy"] = losses.accuracy(
                        logits.domain, targets.domain, targets.mixed
                    )
                loss = jnp.sum(jnp.array([scale[n] * terms[n] for n in terms if n in names]))
                return loss, {f"{name}_loss": term for name, term in terms.items()} | right

            found, metrics = updates.gradients(objective, state.weights, batch.text.ids)
            weights, optimizer = self.optimizer.update(
                state.weights, state.optimizer, found, rates, update_key
            )
            return state._replace(weights=weights, optimizer=optimizer), metrics

        first_key, second_key = jax.random.split(key)
        later = {"pivots_mixed"} if self.two_updates else set()
        state, metrics = update(state, set(scale) - later, first_key)
        if later:
            state, _ = update(state, later, second_key)
        average = updates.average(
            state.average, state.weights.network, inputs.averaging, state.step
        )
        return state._replace(step=state.step + 1, average=average), metrics
