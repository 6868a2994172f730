"""The one path that the command line and Python share."""

from jaxsent.api.aspects import AspectModel, score_xml
from jaxsent.api.benchmarking import benchmark
from jaxsent.api.model import Model
from jaxsent.api.rewriting import RewritingModel
from jaxsent.api.sweep_plan import plan
from jaxsent.api.sweeping import sweep
from jaxsent.api.tasks import load
from jaxsent.api.training import fit, resolve
from jaxsent.engine.hosts import connect

__all__ = [
    "AspectModel",
    "Model",
    "RewritingModel",
    "benchmark",
    "connect",
    "fit",
    "load",
    "plan",
    "resolve",
    "score_xml",
    "sweep",
]
