"""One run's passage through one stage: its history, early stopping and checkpoints."""

import contextlib
import dataclasses
import math
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsent.engine import hosts
from jaxsent.engine.checkpoints import Checkpoints
from jaxsent.engine.feeding import Capacities
from jaxsent.engine.stage import Result, Stage
from jaxsent.errors import DivergedError


@dataclass
class Record:
    """What a checkpoint holds besides arrays."""

    step: int = 0
    done: bool = False
    best: int = 0
    """The position in `history` of the best evaluation."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """At each evaluation: the step, the mean training metrics since the last, and dev scores."""
    seconds: float = 0.0
    capacities: Capacities | None = None
    shards: int = 1
    """The number for which `capacities` were chosen."""
    sums: dict[str, float] = field(default_factory=dict)
    """Of the training metrics since the last evaluation."""


class Tracker:
    def __init__(self, stage: Stage, seed: int, number: int, folder: Path | None) -> None:
        """Pick up from the checkpoint of stage `number` in the run `folder`, if there is one."""
        self.stage, self.seed, self.number, self._folder = stage, seed, number, folder
        self.record = Record()
        self.checkpoints: Checkpoints | None = None
        self.best: Any = None
        self.error: DivergedError | None = None
        self._saved_at = time.monotonic()
        self._events: Any = None
        if folder is not None:
            self.record = Record(**hosts.share(lambda: self._open(folder)) or {})

    def _open(self, folder: Path) -> dict[str, Any] | None:
        self.checkpoints = Checkpoints(folder / "checkpoints" / f"{self.number}-{self.stage.name}")
        return self.checkpoints.record()

    @property
    def active(self) -> bool:
        return not self.record.done and self.error is None

    def observe(self, steps: range, metrics: dict[str, np.ndarray], seconds: float) -> None:
        """Take in one chunk's metrics, each with a value a step."""
        record = self.record
        record.step, record.seconds = steps.stop, record.seconds + seconds
        for name, values in metrics.items():
            record.sums[name] = record.sums.get(name, 0.0) + float(values.sum(dtype=float))
        for offset, step in enumerate(steps):
            broken = [name for name, values in metrics.items() if not np.isfinite(values[offset])]
            if broken:
                # The total breaks with any of its terms, and says less than they do.
                terms = [name for name in broken if name != "loss"] or broken
                return self.fail(f"{' and '.join(terms)} stopped being finite at step {step + 1}")

    def fail(self, problem: str) -> None:
        kept = "No checkpoint had been saved yet."
        if self.checkpoints and (step := self.checkpoints.step) is not None:
            kept = f"The last good checkpoint is {self.checkpoints.folder / str(step)}."
        self.error = DivergedError(
            f"Training diverged in stage '{self.stage.name}': {problem}. {kept} "
            "Try a lower learning rate."
        )

    def evaluate(self, weights: Any, scores: dict[str, float]) -> None:
        """Keep `weights` if their dev `scores` are the best, and decide whether to stop."""
        record, schedule, step = self.record, self.stage.schedule, self.record.step
        if broken := [name for name, value in scores.items() if not math.isfinite(value)]:
            return self.fail(f"dev {' and '.join(broken)} stopped being finite by step {step}")
        steps = step - (record.history[-1]["step"] if record.history else 0)
        means, record.sums = {name: total / steps for name, total in record.sums.items()}, {}
        record.history.append({"step": step, "train": means, "dev": scores})
        if self.best is None or self._better(scores, record.history[record.best]["dev"]):
            self.best, record.best = weights, len(record.history) - 1
        waited = len(record.history) - 1 - record.best
        record.done = step >= schedule.steps or waited >= schedule.patience
        self._write_events(record.history[-1])

    def _better(self, scores: dict[str, float], best: dict[str, float]) -> bool:
        if (select := self.stage.select) is None:
            return True
        name = select.removeprefix("-")
        return scores[name] > best[name] if name == select else scores[name] < best[name]

    def _write_events(self, entry: dict[str, Any]) -> None:
        if self._folder is None or not hosts.leads():
            return
        if self._events is None:
            from tensorboardX import SummaryWriter

            # After a resume, this hides what the killed process logged past its checkpoint.
            folder = self._folder / "events" / f"{self.number}-{self.stage.name}"
            self._events = SummaryWriter(str(folder), purge_step=entry["step"])
        for split in ("train", "dev"):
            for name, value in entry[split].items():
                self._events.add_scalar(f"{split}/{name}", value, entry["step"])
        self._events.flush()

    @property
    def saves(self) -> bool:
        return self._folder is not None and self.error is None

    def checkpoint_due(self, interval: float) -> bool:
        """A stage's first evaluation is always saved."""
        first = [entry["step"] for entry in self.record.history[:2]] == [self.record.step]
        return first or time.monotonic() - self._saved_at >= interval

    def _parts(self) -> list[str]:
        """A finished stage needs its best weights only, and there are none before an evaluation."""
        return ["best"] * bool(self.record.history) + ["state"] * (not self.record.done)

    def save(self, state: Any) -> None:
        if self.checkpoints:
            arrays = {name: self.best if name == "best" else state for name in self._parts()}
            self.checkpoints.save(self.record.step, arrays, dataclasses.asdict(self.record))
        self._saved_at = time.monotonic()

    def load(self, shapes: dict[str, Any]) -> Any:
        """Restore the best weights, and return the state if the stage is unfinished."""
        wanted, checkpoints = {name: shapes[name] for name in self._parts()}, self.checkpoints
        found = hosts.share_arrays(
            lambda: checkpoints and {n: checkpoints.arrays(n, own) for n, own in wanted.items()},
            wanted,
        )
        self.best = found.get("best")
        return found.get("state")

    def result(self) -> Result:
        entry = self.record.history[self.record.best]
        return Result(jax.device_get(self.best), entry["step"], entry["dev"])

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.stage.name,
            "steps": self.record.step,
            "best_step": self.record.history[self.record.best]["step"],
            "seconds": round(self.record.seconds, 2),
            "history": self.record.history,
        }

    def close(self) -> None:
        with contextlib.ExitStack() as closing:
            for resource in filter(None, (self._events, self.checkpoints)):
                closing.callback(resource.close)
