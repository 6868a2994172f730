"""Sentiment analysis for domains that have no labels, on JAX and Flax."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxsent.errors import DivergedError, UserError

if TYPE_CHECKING:
    from jaxsent.api import Model, benchmark, connect, fit, load, sweep
    from jaxsent.api.estimator import SentimentClassifier
    from jaxsent.report.findings import report_file

__all__ = [
    "DivergedError",
    "Model",
    "SentimentClassifier",
    "UserError",
    "benchmark",
    "connect",
    "fit",
    "load",
    "report_file",
    "sweep",
]
__version__ = "0.2.0"
_ELSEWHERE = {
    "SentimentClassifier": "jaxsent.api.estimator",
    "report_file": "jaxsent.report.findings",
}


def __getattr__(name: str) -> Any:
    # Importing JAX takes seconds, which `jaxsent --help` should not have to spend.
    if name not in __all__:
        raise AttributeError(f"module 'jaxsent' has no attribute '{name}'")
    return getattr(importlib.import_module(_ELSEWHERE.get(name, "jaxsent.api")), name)
