"""What a method consists of, and what it leaves behind."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float

from jaxsent.config import Config
from jaxsent.data.dataset import Labelled
from jaxsent.engine import Result, Stage


@dataclass(frozen=True)
class Saved:
    """Everything that prediction needs besides the config and the labels."""

    weights: dict[str, Any]
    """Nested dictionaries of NumPy arrays."""
    files: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Trained:
    saved: Saved
    summary: dict[str, Any] = field(default_factory=dict)
    """Facts for `metrics.json`."""
    highlights: list[str] = field(default_factory=list)
    """Lines to print after the scores."""
    sections: Callable[[Labelled | None], list[dict[str, Any]]] = lambda test: []
    """Makes parts of the report with `jaxsent.report.sections`, once the model is final."""


class Classifier(Protocol):
    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        """Each text's logits, and a note for the user or "". No text is blank."""


Training = Generator[Stage, Result, Trained]


@dataclass(frozen=True)
class Method:
    config: type[Config]
    train: Callable[[Any, Any], Training | Trained]
    """Given the config and the data, yields each stage and receives its result.

    A method with no stages is a plain function."""
    load: Callable[[Any, Saved], Any]
    """Gives a `Classifier`, an `Analyst`, a `Rewriter` or a `Reconstructor`, as the task is."""
    binary_only: bool = False
    streams: bool = False
    """Whether it can train on `TrainingData.streamed`."""
    target_labels: bool = False
    """Whether it trains on `TrainingData.target_labelled`."""
    seeded: bool = True
    """False if the seed plays no part, so that a sweep's seeds share one run."""
    plugins: Callable[[Any], Sequence[Any]] = lambda config: ()
    """The functions that a config names. Their source is part of a run's identity."""
    pins: Callable[[Any], dict[str, str]] = lambda config: {}
    """For keys that name something that can change elsewhere, what they stand for today."""
    check: Callable[[Any], None] = lambda config: None
    """Refuses a config whose keys do not go together, before any data is read."""
