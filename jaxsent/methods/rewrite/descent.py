"""The program of the recurrent rewriters and the judge: rounds of updates on named networks."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray, Scalar

from jaxsent import engine
from jaxsent.config import TrainConfig, setting
from jaxsent.methods.rewrite.batches import Batch, Sentences
from jaxsent.nn import losses
from jaxsent.nn.losses import Terms
from jaxsent.nn.mapping import map_shards

Params = Mapping[str, Any]
"""By network."""
_RULES = {
    "adam": optax.scale_by_adam,
    "adam_half": lambda: optax.scale_by_adam(b1=0.5),
    "adagrad": lambda: optax.scale_by_rss(0.1),
    "adadelta": lambda: optax.scale_by_adadelta(0.95),
}


@dataclass(frozen=True)
class DescentConfig(TrainConfig):
    batch_size: int = setting(64, "Sentences in a step, half of each class.", least=2)
    optimizer: Literal["adam", "adam_half", "adagrad", "adadelta"] = setting(
        "adam", "The update rule; adam_half is Adam with a first decay of 0.5."
    )
    learning_rate: float = setting(0.003, "The rate at the start of a stage.", least=0)
    rate_floor: float = setting(
        0.05, "The share of it left after falling over the second half.", least=0
    )
    clip: float = setting(2.0, "The largest norm of one network's gradient.", least=1e-6)


class Objective(Hashable, Protocol):
    @property
    def rounds(self) -> tuple[Mapping[str, Any], ...]:
        """For each update of a step, the Flax modules that it trains, by name."""

    def terms(
        self,
        number: int,
        params: Params,
        batch: Batch,
        settings: Mapping[str, Any],
        key: PRNGKeyArray,
    ) -> Terms:
        """One shard's terms in a round. `settings` also hold the earlier rounds' means."""


class Inputs(NamedTuple):
    given: Params
    """The first weights of networks that have been trained, and those of frozen ones."""
    rates: Mapping[str, float]
    settings: Mapping[str, float]
    steps: int
    rate_floor: float


class State(NamedTuple):
    params: dict[str, Any]
    optimizers: dict[str, Any]
    step: Scalar


@dataclass(frozen=True)
class Descent:
    objective: Objective
    rule: str
    clip: float

    def _optimizer(self) -> optax.GradientTransformation:
        return optax.chain(optax.clip_by_global_norm(self.clip), _RULES[self.rule]())

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        modules = [item for own in self.objective.rounds for item in own.items()]
        params = {
            name: inputs.given.get(name) or module.init(own, method="create")["params"]
            for (name, module), own in zip(
                modules, jax.random.split(key, len(modules)), strict=True
            )
        }
        optimizers = {name: self._optimizer().init(own) for name, own in params.items()}
        return State(params, optimizers, jnp.zeros((), int))

    def weights(self, state: State, inputs: Inputs) -> Params:
        return state.params

    def step(
        self, state: State, inputs: Inputs, batch: Batch, key: PRNGKeyArray
    ) -> tuple[State, engine.Metrics]:
        params, optimizers = dict(state.params), dict(state.optimizers)
        share = jnp.clip(2 - 2 * (state.step / inputs.steps), inputs.rate_floor, 1)
        metrics: engine.Metrics = {}

        def loss(trained: Params, number: int) -> tuple[Scalar, engine.Metrics]:
            every, settings = {**inputs.given, **params, **trained}, {**inputs.settings, **metrics}
            shards = map_shards(lambda own: self.objective.terms(number, every, own, settings, key))
            means = losses.means(shards(batch))
            return losses.total(means), means

        for number, names in enumerate(self.objective.rounds):
            gradients, means = jax.grad(loss, has_aux=True)({n: params[n] for n in names}, number)
            metrics |= means
            for name in names:
                change, optimizers[name] = self._optimizer().update(
                    gradients[name], optimizers[name]
                )
                params[name] = optax.tree.add_scale(
                    params[name], -inputs.rates[name] * share, change
                )
        return State(params, optimizers, state.step + 1), metrics


def stage(
    name: str,
    objective: Objective,
    sentences: Sentences,
    config: DescentConfig,
    score: Callable[[Params], dict[str, float]],
    select: str | None,
    *,
    epochs: float | None = None,
    given: Params | None = None,
    rates: Mapping[str, float] | None = None,
    settings: Mapping[str, float] | None = None,
) -> engine.Stage:
    """`epochs` and `rates` take the place of the config's."""
    if epochs is not None:
        config = dataclasses.replace(config, epochs=epochs)
    schedule = engine.Schedule.of(config, len(sentences.ids))
    usual = {name: config.learning_rate for own in objective.rounds for name in own}
    own_rates = {name: (rates or {}).get(name, rate) for name, rate in usual.items()}
    return engine.Stage(
        name=name,
        program=Descent(objective, config.optimizer, config.clip),
        inputs=Inputs(
            dict(given or {}), own_rates, dict(settings or {}), schedule.steps, config.rate_floor
        ),
        streams=sentences.streams(config),
        collate=sentences.collate,
        schedule=schedule,
        score=score,
        select=select,
        probed_steps=512,
    )
