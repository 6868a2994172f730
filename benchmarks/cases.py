"""The throughput cases: stages of shipped configs on real data, and their PyTorch peers."""

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np

from jaxsent import api, engine
from jaxsent.data import dataset, paragraphs
from jaxsent.data.aspects import dataset as aspect_dataset
from jaxsent.data.rewriting import dataset as rewrite_dataset
from jaxsent.data.trees import dataset as tree_dataset
from jaxsent.methods import autoencoder, tree_lstm
from jaxsent.methods.aspect import lstm
from jaxsent.methods.domain import hatn
from jaxsent.methods.domain.acan.stages import Task
from jaxsent.methods.domain.classify import TransformerClassifier, hub
from jaxsent.methods.domain.classify.course import Course
from jaxsent.methods.domain.pools import spread
from jaxsent.methods.rewrite import cycled
from jaxsent.methods.rewrite.batches import prepare

PEERS = {
    "eager": {"compiled": False, "packed": False},
    "compiled": {"compiled": True, "packed": False},
    "eager, packed": {"compiled": False, "packed": True},
    "compiled, packed": {"compiled": True, "packed": True},
}
"""The peer proper pads each batch. The packed ones show how much of a ratio PyTorch could copy."""
_SWEEP_PAIRS = (
    ("books", "kitchen"),
    ("kitchen", "books"),
    ("dvd", "electronics"),
    ("electronics", "kitchen"),
)
_SWEEP_RUNS, _PREDICTED_ROWS = 32, 128


class Peer(Protocol):
    def step(self, step: int) -> None: ...

    def weights(self) -> dict[str, np.ndarray]:
        """By the dotted names of jaxsent's, with the embeddings as "table"."""


@dataclass(frozen=True)
class Run:
    config: Any
    stage: engine.Stage
    tokens_per_row: float
    task: Any
    """What the method's peer needs to make its own batches."""

    def peer(self, weights: Any, device: str, **options: bool) -> Peer:
        """Start from jaxsent's `weights`. `options` is an entry of `PEERS`."""
        module = importlib.import_module(f"benchmarks.peers.{self.config.method}")
        return module.Peer(self.task, self.stage, self.config.seed, weights, device, **options)


_load, _load_aspects = functools.cache(dataset.load), functools.cache(aspect_dataset.load)


def _resolve(name: str, overrides: Mapping[str, Any]) -> Any:
    """The vectors are random, since they do not affect the work done."""
    return api.resolve(name, {"model.vectors": None, **overrides})


def _mean_length(lengths: np.ndarray, roles: Mapping[str, np.ndarray]) -> float:
    return float(np.mean([lengths[rows].mean() for rows in roles.values()]))


def hatn_joint(overrides: Mapping[str, Any]) -> list[Run]:
    """The joint stage, books to kitchen, with fixed pivots."""
    config = _resolve("hatn", {"data.unlabelled": "test", **overrides})
    pivots = [["bad", "poor", "disappointed", "waste"], ["great", "excellent", "love", "best"]]
    phase = hatn.second_phase(config, hatn.first_phase(config, _load(config.data).training), pivots)
    return [Run(config, phase.stage(), _mean_length(phase.documents.lengths, phase.roles()), phase)]


def hatn_20_sentences(overrides: Mapping[str, Any]) -> list[Run]:
    """The published grid, which leaves a padded peer less padding to work through."""
    return hatn_joint({"model.max_sentences": 20, "model.wrap": False, **overrides})


def acan(overrides: Mapping[str, Any]) -> list[Run]:
    """Whole iterations, of four updates each, books to kitchen."""
    config = _resolve("acan", overrides)
    task = Task.of(config, _load(config.data).training)
    length = _mean_length(task.windows.lengths, task.pools.roles(adapt=True))
    return [Run(config, task.stage(np.array([0.45, 0.55])), length, task)]


def sweep(overrides: Mapping[str, Any]) -> list[Run]:
    """ACAN on four pairs with eight seeds each. The peer takes them in turn."""
    return [
        acan({"data.source": source, "data.target": target, "seed": seed, **overrides})[0]
        for seed in range(_SWEEP_RUNS // len(_SWEEP_PAIRS))
        for source, target in _SWEEP_PAIRS
    ]


def atae_lstm(overrides: Mapping[str, Any]) -> list[Run]:
    """Restaurant terms."""
    config = _resolve("atae_lstm", overrides)
    stage, _, questions = lstm.prepare(config, _load_aspects(config.data).training)
    return [Run(config, stage, float(questions.sequences.lengths.mean()), (config, questions))]


def atae_sweep(overrides: Mapping[str, Any]) -> list[Run]:
    """The same with 32 seeds. The peer takes them in turn."""
    return [atae_lstm({"seed": seed, **overrides})[0] for seed in range(_SWEEP_RUNS)]


def cycled_rl(overrides: Mapping[str, Any]) -> list[Run]:
    """The fourth stage, on the small Yelp set, from random weights."""
    config: Any = api.resolve("cycled_rl", {"data.variant": "small", **overrides})
    course = cycled.Course(
        config, *prepare(config.model, rewrite_dataset.load(config.data).training)
    )
    classifier = course.networks().classifier.init(jax.random.key(0), method="create")["params"]
    length = float(np.count_nonzero(course.sentences.ids, axis=1).mean())
    return [Run(config, course.cycle({"classifier": jax.device_get(classifier)}), length, config)]


def trees(overrides: Mapping[str, Any]) -> list[Run]:
    """The constituency trees of SST."""
    config = _resolve("tree_lstm", overrides)
    stage, _, own, labels = tree_lstm.prepare(config, tree_dataset.load(config.data).training)
    return [Run(config, stage, float(own.lengths.mean()), (config, own, labels))]


def hotel_paragraphs(overrides: Mapping[str, Any]) -> list[Run]:
    config = _resolve("autoencoder", {"data.name": "hotels", **overrides})
    stage, _, tokens = autoencoder.prepare(config, paragraphs.load(config.data).training)
    return [Run(config, stage, float(tokens.lengths.mean()), (config, tokens))]


def fine_tuning(overrides: Mapping[str, Any]) -> list[Run]:
    """The first stage on Blitzer's books, under a random classifier."""
    config: Any = api.resolve("classify", overrides)
    course = Course.of(config, _load(config.data).training)
    head = np.random.default_rng(0).normal(0, 0.02, (course.model.architecture.dim + 1, 2))
    head = head.astype(np.float32)
    weights = course.model.weights | {"classifier": {"kernel": head[1:], "bias": head[0]}}
    length = float(course.short.lengths[course.source].mean())
    return [Run(config, course.stage("source", weights), length, course)]


def _reviews(run: Run) -> tuple[list[str], int, Callable[[list[str]], np.ndarray]]:
    """Target reviews that both sides read whole."""
    course, inputs = run.task, run.stage.inputs
    rows = spread(course.pools.target[~course.pieces.cut[course.pools.target]], _PREDICTED_ROWS)
    ours = TransformerClassifier(run.config, hub.saved(course.model, inputs.frozen | inputs.first))
    texts = [course.pools.texts[row] for row in rows]
    return texts, int(course.pieces.lengths[rows].sum()), lambda texts: ours(texts)[0]


@dataclass(frozen=True)
class Case:
    runs: Callable[[Mapping[str, Any]], list[Run]]
    noise: tuple[str, ...]
    """The keys that a parity check sets to zero."""
    rivals: tuple[str, ...] = ("eager", "compiled")
    """The peers that a researcher would write. The ratio is over the fastest."""
    sides: tuple[str, ...] = tuple(PEERS)
    predicts: Callable[[Run], tuple[list[str], int, Callable[..., np.ndarray]]] | None = None
    """For a case of prediction: a step's texts, their tokens, and jaxsent's way to logits."""


_HATN, _ACAN = ((f"{name}.dropout", f"{name}.word_dropout") for name in ("hatn", "acan"))
_SUPERVISED = tuple(f"train.{kind}dropout" for kind in ("", "word_", "vector_"))
_SORTED = "eager, packed", "compiled, packed"
CASES = {
    "hatn": Case(hatn_joint, _HATN),
    "hatn_20_sentences": Case(hatn_20_sentences, _HATN),
    "acan": Case(acan, _ACAN),
    "sweep": Case(sweep, _ACAN, sides=("eager", "compiled")),
    # Packing an LSTM's input is common practice, so those peers count.
    "atae_lstm": Case(atae_lstm, _SUPERVISED, rivals=tuple(PEERS)),
    "cycled_rl": Case(cycled_rl, ("cycled_rl.cycle_epochs",), rivals=tuple(PEERS)),
    "tree_lstm": Case(trees, _SUPERVISED, rivals=tuple(PEERS)),
    "autoencoder": Case(hotel_paragraphs, _SUPERVISED, rivals=tuple(PEERS)),
    "classify": Case(fine_tuning, ("train.dropout",), _SORTED, _SORTED),
    "classify_predict": Case(fine_tuning, (), _SORTED, _SORTED, _reviews),
    "atae_sweep": Case(atae_sweep, _SUPERVISED, rivals=tuple(PEERS)),
}
