"""The progress of a stage on stderr: a live bar on a terminal, plain lines in a log."""

import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from jaxsent.engine.measuring import rows
from jaxsent.engine.stage import Stage

_SECONDS_BETWEEN_LINES = 10


class Bar:
    def __init__(self, stage: Stage, start: int, runs: int, show: bool) -> None:
        self._name = stage.name if runs == 1 else f"{stage.name} ({runs} runs)"
        self._total, self._show = stage.schedule.steps, show
        self._rows = runs * rows(stage)
        self._first: tuple[int, float] | None = None
        self._printed = time.monotonic()
        self._console = Console(stderr=True, highlight=False, markup=False)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=None),
            MofNCompleteColumn(),
            TextColumn("{task.fields[status]}", markup=False),
            console=self._console,
            disable=not (show and self._console.is_terminal),
        )
        self._task = self._bar.add_task(self._name, True, self._total, start, status="compiling")

    def __enter__(self) -> "Bar":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: Any) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def update(self, step: int, scores: dict[str, float], done: bool) -> None:
        now, status = time.monotonic(), []
        if self._first is None:
            self._first = step, now  # The first chunk includes compilation, so rates start here.
        else:
            rate = (step - self._first[0]) / (now - self._first[1])
            status.append(f"{rate * self._rows:,.0f} rows/s")
            minutes, seconds = divmod(round((self._total - step) / rate), 60)
            status += [] if done else [f"at most {minutes}:{seconds:02} left"]
        status += [f"dev {name} {value:.3f}" for name, value in list(scores.items())[:1]]
        status += ["stopped early"] if done and step < self._total else []
        self._bar.update(self._task, completed=step, status=", ".join(status))
        due = done or now - self._printed >= _SECONDS_BETWEEN_LINES
        if self._show and self._bar.disable and due:
            self._console.out(f"{self._name}: step {step}/{self._total}, {', '.join(status)}")
            self._printed = now
