"""Fine-tuning a pretrained transformer with AdamW, under any heads and losses."""

import functools
import logging
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Int, PRNGKeyArray, Scalar

from jaxsent import engine
from jaxsent.config import TrainConfig, setting
from jaxsent.data.batching import Rows, Stream
from jaxsent.encoders.transformer.network import Transformer
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.nn.attention import can_fuse

log = logging.getLogger(__name__)
WARM_UP, CLIP = 0.1, 1.0
HEADS = "heads"
"""The part of the weights that is the method's own, and starts at random."""
ENCODER = "A Hub model, as OWNER/NAME or OWNER/NAME@REVISION, or a folder."


@dataclass(frozen=True)
class TuningConfig(TrainConfig):
    batch_size: int = setting(16, "Rows in a step, over all devices.", least=1)
    epochs: float = setting(1.0, "A stage's length, in passes over its rows.", least=0)
    evaluations: int = setting(1, "Evaluations on dev in a stage, for its curves.", least=1)
    frozen_layers: int = setting(0, "The lowest layers, which stay as they are.", least=0)
    learning_rate: float = setting(5e-5, "AdamW's peak rate for the top layer.", least=0)
    layer_decay: float = setting(1.0, "Each layer's rate, over that of the one above.", least=0)
    head_rate: float = setting(1e-3, "The peak rate for the parts that are new.", least=0)
    weight_decay: float = setting(0.01, "AdamW's decay of the kernels.", least=0)
    dropout: float = setting(0.1, "Dropout on the output of every block.", least=0, below=1)
    remat: bool = setting(False, "Compute each layer twice, to save memory.")

    def frozen(self, model: Pretrained) -> int:
        """The top layer is always trained."""
        return min(self.frozen_layers, len(model.architecture.reach) - 1)


class Inputs(NamedTuple):
    frozen: Any
    first: Any
    """Where the other weights start. The heads may be missing."""
    steps: int
    rates: dict[str, float]
    """For each part of the weights."""
    weight_decay: float
    dropout: float
    settings: dict[str, Any]
    """The objective's own."""


class Objective(Hashable, Protocol):
    def heads(self, inputs: Inputs, key: PRNGKeyArray) -> Any:
        """Their first weights."""

    def loss(
        self, params: Any, inputs: Inputs, batch: Any, key: PRNGKeyArray, progress: Scalar
    ) -> tuple[Scalar, engine.Metrics]:
        """`params` are all of the weights, the frozen ones too."""


class State(NamedTuple):
    params: Any
    optimizer: Any
    step: Scalar


def _rule(decay: Any) -> optax.GradientTransformation:
    kernels = functools.partial(jax.tree.map, lambda leaf: leaf.ndim > 1)
    steps = optax.clip_by_global_norm(CLIP), optax.scale_by_adam()
    return optax.chain(*steps, optax.add_decayed_weights(decay, kernels))


@dataclass(frozen=True)
class Tuning:
    objective: Objective

    def init(self, inputs: Inputs, key: PRNGKeyArray) -> State:
        heads = inputs.first.get(HEADS) or self.objective.heads(inputs, key)
        params = inputs.first | ({HEADS: heads} if heads else {})
        return State(params, _rule(0.0).init(params), jnp.zeros((), int))

    def weights(self, state: State, inputs: Inputs) -> Any:
        return state.params

    def step(
        self, state: State, inputs: Inputs, batch: Any, key: PRNGKeyArray
    ) -> tuple[State, engine.Metrics]:
        progress = (state.step + 0.5) / inputs.steps

        def loss(params: Any) -> tuple[Scalar, engine.Metrics]:
            return self.objective.loss(inputs.frozen | params, inputs, batch, key, progress)

        found, metrics = jax.grad(loss, has_aux=True)(state.params)
        rule = _rule(inputs.weight_decay)
        directions, optimizer = rule.update(found, state.optimizer, state.params)
        share = jnp.minimum(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)).clip(0)
        params = {
            part: optax.tree.add_scale(own, -share * inputs.rates[part], directions[part])
            for part, own in state.params.items()
        }
        return State(params, optimizer, state.step + 1), metrics


def network(config: Any, model: Pretrained) -> Transformer:
    """As training runs it."""
    dtype = engine.compute_dtype(config.engine)
    return Transformer(model.architecture, dtype, can_fuse(dtype), config.train.remat)


def stage(
    name: str,
    config: TuningConfig,
    objective: Objective,
    model: Pretrained,
    weights: Mapping[str, Any],
    lengths: Int[np.ndarray, " rows"],
    collate: Callable[[Rows], Any],
    score: Callable[[Any], dict[str, float]],
    settings: Mapping[str, Any],
    idle: Collection[str] = (),
    epoch: int | None = None,
) -> engine.Stage:
    """Train from `weights`, on rows of these `lengths`. The `idle` parts get no gradient.

    An `epoch` has that many rows, by default all. The result holds the trained parts, and `score`
    is given all of them.
    """
    depth, schedule = (
        len(model.architecture.reach),
        engine.Schedule.of(config, epoch or len(lengths)),
    )
    if config.frozen_layers >= depth:
        log.warning("train.frozen_layers leaves only the top of %d layers to train.", depth)
    fixed = {"embeddings", "embedding_norm", *(f"layer_{n}" for n in range(config.frozen(model)))}
    frozen = {part: own for part, own in weights.items() if part in fixed or part in idle}
    first = {part: own for part, own in weights.items() if part not in frozen}
    below = {f"layer_{n}": depth - 1 - n for n in range(depth)}
    rates = {p: config.learning_rate * config.layer_decay ** below.get(p, 0) for p in first}
    rates[HEADS], rest = config.head_rate, (config.weight_decay, config.dropout, dict(settings))
    return engine.Stage(
        name,
        Tuning(objective),
        Inputs(frozen, first, schedule.steps, rates, *rest),
        {"rows": Stream.of(config.sampling, config.batch_size, lengths)},
        lambda drawn: collate(drawn["rows"]),
        schedule,
        lambda trained: score(frozen | trained),
        select=None,
        probed_steps=1024,
    )
