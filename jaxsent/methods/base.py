"""What a method consists of, and what it leaves behind."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float

from jaxsent.config import Config
from jaxsent.data.dataset import TrainingData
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
    sections: list[dict[str, Any]] = field(default_factory=list)
    """Parts of the report, made by `jaxsent.report.sections`."""


class Classifier(Protocol):
    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        """Each text's logits, and a note for the user or "". No text is blank."""


Training = Generator[Stage, Result, Trained]


@dataclass(frozen=True)
class Method:
    config: type[Config]
    train: Callable[[Any, TrainingData], Training]
    """Given the config and the data, yields each stage and receives its result."""
    load: Callable[[Any, Saved], Classifier]
    binary_only: bool = False
