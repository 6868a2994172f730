"""The one path that the command line and Python share."""

from jaxsent.api.model import Model, load
from jaxsent.api.sweep_plan import plan
from jaxsent.api.sweeping import sweep
from jaxsent.api.training import fit, resolve

__all__ = ["Model", "fit", "load", "plan", "resolve", "sweep"]
