"""The throughput cases: a stage of a shipped config on real data, and its PyTorch peers."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from flax import traverse_util

from jaxsent import api, engine
from jaxsent.data import dataset
from jaxsent.methods.domain import hatn


class Peer(Protocol):
    def step(self, step: int) -> None: ...

    def wait(self) -> None: ...

    def weights(self) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class Case:
    config: Any
    stage: engine.Stage
    tokens_per_row: float
    peer: Callable[..., Peer]
    """Given jaxsent's first weights, a device, and one entry of `PEERS`."""
    named: Callable[[Any], dict[str, np.ndarray]]
    """jaxsent's weights under the peer's names."""


PEERS = {
    "eager": {"compiled": False, "real_sentences": False},
    "compiled": {"compiled": True, "real_sentences": False},
    "eager, our layout": {"compiled": False, "real_sentences": True},
    "compiled, our layout": {"compiled": True, "real_sentences": True},
}


def hatn_joint(overrides: Mapping[str, Any]) -> Case:
    """The joint stage, books to kitchen. The vectors are random and the pivots fixed, since
    neither affects the work done."""
    config: Any = api.resolve(
        "hatn", {"data.unlabelled": "test", "model.vectors": None, **overrides}
    )
    pivots = [["bad", "poor", "disappointed", "waste"], ["great", "excellent", "love", "best"]]
    phase = hatn.first_phase(config, dataset.load(config.data).training).then(pivots, "full")
    stage = phase.stage()

    def peer(weights: Any, device: str, **options: bool) -> Peer:
        from benchmarks.peers.hatn import Peer

        return Peer(phase, stage, weights, device, **options)

    def named(weights: Any) -> dict[str, np.ndarray]:
        return traverse_util.flatten_dict(weights.network, sep=".") | {"table": weights.table}

    length = np.mean([phase.documents.lengths[rows].mean() for rows in phase.roles().values()])
    return Case(config, stage, float(length), peer, named)


def _with(case: Callable[..., Case], fixed: dict[str, Any], overrides: Mapping[str, Any]) -> Case:
    return case({**fixed, **overrides})


CASES: dict[str, Callable[[Mapping[str, Any]], Case]] = {
    "hatn": hatn_joint,
    # The published grid leaves a padded peer less padding to work through.
    "hatn_20_sentences": functools.partial(
        _with, hatn_joint, {"model.max_sentences": 20, "model.wrap": False}
    ),
}
