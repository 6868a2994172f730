"""Trains stages. It owns devices, loops and checkpoints, and knows no method."""

from jaxsent.engine import hosts
from jaxsent.engine.checkpoints import prune
from jaxsent.engine.devices import compute_dtype, use_compilation_cache
from jaxsent.engine.driver import Run, train
from jaxsent.engine.inference import map_batches, map_rows
from jaxsent.engine.stage import Metrics, Program, Result, Schedule, Stage

__all__ = [
    "Metrics",
    "Program",
    "Result",
    "Run",
    "Schedule",
    "Stage",
    "compute_dtype",
    "hosts",
    "map_batches",
    "map_rows",
    "prune",
    "train",
    "use_compilation_cache",
]
