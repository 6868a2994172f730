"""What a method hands to the engine, and what it gets back."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from jaxtyping import PRNGKeyArray, PyTree, Scalar

from jaxsent.config import TrainConfig
from jaxsent.data.batching import Rows, Stream

Metrics = dict[str, Scalar]


class Program(Hashable, Protocol):
    """The pure functions of a stage, as methods of a frozen dataclass of static settings.

    Runs with equal programs share one compilation, so anything that may differ between them,
    such as a rate or a loss weight, belongs in `inputs`.
    """

    def init(self, inputs: Any, key: PRNGKeyArray) -> Any:
        """The first state: parameters, optimiser states and counters."""

    def step(self, state: Any, inputs: Any, batch: Any, key: PRNGKeyArray) -> tuple[Any, Metrics]:
        """One iteration. Every array of `batch` has a leading axis of data shards."""

    def weights(self, state: Any, inputs: Any) -> Any:
        """What prediction needs. The engine keeps a copy of the best."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    eval_every: int
    patience: int

    @classmethod
    def of(cls, config: TrainConfig, rows: int) -> "Schedule":
        """The schedule for `rows` labelled rows."""
        steps = max(config.epochs * max(rows // config.batch_size, 1), config.min_steps)
        period = math.ceil(steps / config.evaluations)
        if period > 8:
            # Such a period divides into equal chunks, and suits data sets of nearly equal size.
            period = 8 * round(period / 8)
        steps = period * config.evaluations
        return cls(min(steps, config.steps or steps), period, config.patience)


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    program: Program
    inputs: PyTree
    """This run's arrays. Wrap those whose size differs between runs in `Ragged`."""
    streams: Mapping[str, Stream]
    collate: Callable[[Mapping[str, Rows]], PyTree]
    """One shard's arrays from its rows of each stream, with `Ragged` where sizes vary."""
    schedule: Schedule
    score: Callable[[Any], dict[str, float]]
    """Dev scores of the given weights."""
    select: str | None
    """The score that chooses the best weights; "-loss" prefers a lower loss, and None the last."""
    probed_steps: int = 32
    """The batches that set the capacities. A later one that overflows them costs a compilation."""


@dataclass(frozen=True)
class Result:
    weights: Any
    """The best weights, as NumPy arrays. `Ragged` inputs keep their padding."""
    step: int
    scores: dict[str, float]
