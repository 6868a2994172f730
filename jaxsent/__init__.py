"""Sentiment analysis for domains that have no labels, on JAX and Flax."""

from typing import TYPE_CHECKING, Any

from jaxsent.errors import DivergedError, UserError

if TYPE_CHECKING:
    from jaxsent.api import Model, connect, fit, load, sweep

__all__ = ["DivergedError", "Model", "UserError", "connect", "fit", "load", "sweep"]
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    # Importing JAX takes seconds, which `jaxsent --help` should not have to spend.
    if name not in __all__:
        raise AttributeError(f"module 'jaxsent' has no attribute '{name}'")
    import jaxsent.api

    return getattr(jaxsent.api, name)
