"""The throughput cases: stages of shipped configs on real data, and their PyTorch peers."""

import dataclasses
import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Protocol

import jax
import numpy as np
from scipy.special import softmax

from jaxsent import api, engine
from jaxsent.data import dataset, paragraphs
from jaxsent.data.aspects import dataset as aspect_dataset
from jaxsent.data.rewriting import dataset as rewrite_dataset
from jaxsent.data.trees import dataset as tree_dataset
from jaxsent.encoders.tokens import LEAST_CAPACITIES
from jaxsent.methods import autoencoder, tree_lstm
from jaxsent.methods.aspect import lstm
from jaxsent.methods.aspect.lstm.reader import answer
from jaxsent.methods.domain import hatn
from jaxsent.methods.domain.acan.stages import Task
from jaxsent.methods.domain.classify.course import Course
from jaxsent.methods.encoding import map_texts
from jaxsent.methods.rewrite import cycled
from jaxsent.methods.rewrite.batches import prepare
from jaxsent.methods.rewrite.layers import run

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
_SWEEP_RUNS, _COMPARED_WORDS = 32, 32


class Peer(Protocol):
    def step(self, step: int) -> None: ...

    def predict(self, index: np.ndarray) -> Any:
        """The outputs for one batch of rows, as a tensor."""

    def weights(self) -> dict[str, np.ndarray]:
        """By the dotted names of jaxsent's, with the embeddings as "table"."""


@dataclass(frozen=True)
class Run:
    config: Any
    stage: engine.Stage
    tokens_per_row: float
    task: Any
    """What the method's peer needs to make its own batches."""
    lengths: np.ndarray
    """Those of the rows that `predict` takes."""
    predict: Callable[[Any], np.ndarray]
    """From weights to the outputs for those rows, which have been tokenised already."""

    def peer(self, weights: Any, device: str, **options: bool) -> Peer:
        """Start from jaxsent's `weights`. `options` is an entry of `PEERS`."""
        module = importlib.import_module(f"benchmarks.peers.{self.config.method}")
        return module.Peer(self.task, self.stage, self.config.seed, weights, device, **options)


_load, _load_aspects, _load_sentences, _load_trees = (
    functools.cache(own.load) for own in (dataset, aspect_dataset, rewrite_dataset, tree_dataset)
)


def _resolve(name: str, overrides: Mapping[str, Any]) -> Any:
    """The vectors are random, since they do not affect the work done."""
    return api.resolve(name, {"model.vectors": None, **overrides})


def _mean_length(lengths: np.ndarray, roles: Mapping[str, np.ndarray]) -> float:
    return float(np.mean([lengths[rows].mean() for rows in roles.values()]))


def _first(lengths: np.ndarray, count: int) -> np.ndarray:
    """The rows to predict. An accelerator is given eight times as many."""
    return np.arange(min(len(lengths), count * (1 if jax.default_backend() == "cpu" else 8)))


def _only(texts: Any, rows: np.ndarray) -> Any:
    """As `texts` collates them, but no more than the first `rows`."""
    return SimpleNamespace(lengths=texts.lengths[rows], collate=texts.collate)


def hatn_joint(overrides: Mapping[str, Any]) -> list[Run]:
    """The joint stage, books to kitchen, with fixed pivots."""
    config = _resolve("hatn", {"data.unlabelled": "test", **overrides})
    pivots = [["bad", "poor", "disappointed", "waste"], ["great", "excellent", "love", "best"]]
    phase = hatn.second_phase(config, hatn.first_phase(config, _load(config.data).training), pivots)
    lengths, reader = phase.documents.lengths, phase.reader(None)  # type: ignore[arg-type]
    rows, mean = _first(lengths, 384), _mean_length(lengths, phase.roles())

    def predict(weights: Any) -> np.ndarray:
        return dataclasses.replace(reader, weights=weights).logits(rows)

    return [Run(config, phase.stage(), mean, phase, lengths[rows], predict)]


def acan(overrides: Mapping[str, Any]) -> list[Run]:
    """Whole iterations, of four updates each, books to kitchen."""
    config = _resolve("acan", overrides)
    task = Task.of(config, _load(config.data).training)
    lengths, stage = task.windows.lengths, task.stage(np.array([0.45, 0.55]))
    rows, mean = _first(lengths, 384), _mean_length(lengths, task.pools.roles(adapt=True))
    return [
        Run(config, stage, mean, task, lengths[rows], lambda w: softmax(task.logits(w, rows), 1))
    ]


def acan_sweep(overrides: Mapping[str, Any]) -> list[Run]:
    """ACAN on four pairs with eight seeds each."""
    pairs = [acan({"data.source": a, "data.target": b, **overrides})[0] for a, b in _SWEEP_PAIRS]
    return _seeded(pairs)


def _seeded(runs: list[Run]) -> list[Run]:
    return [
        dataclasses.replace(own, config=dataclasses.replace(own.config, seed=seed))
        for seed in range(_SWEEP_RUNS // len(runs))
        for own in runs
    ]


def atae_lstm(overrides: Mapping[str, Any]) -> list[Run]:
    """Restaurant terms."""
    config = _resolve("atae_lstm", overrides)
    stage, _, questions = lstm.prepare(config, _load_aspects(config.data).training)
    lengths, network = questions.sequences.lengths, stage.program.network  # type: ignore[attr-defined]
    rows = _first(lengths, 768)
    some: Any = SimpleNamespace(labels=rows, collate=questions.collate)

    def predict(weights: Any) -> np.ndarray:
        return np.array([own.logits for own in answer(network, weights, some)])

    return [Run(config, stage, float(lengths.mean()), (config, questions), lengths[rows], predict)]


def cycled_rl(overrides: Mapping[str, Any]) -> list[Run]:
    """The fourth stage, on the small Yelp set, from random weights. Prediction is greedy."""
    config: Any = api.resolve("cycled_rl", {"data.variant": "small", "model.beam": 1, **overrides})
    course = cycled.Course(config, *prepare(config.model, _load_sentences(config.data).training))
    networks, lengths = course.networks(), np.count_nonzero(course.sentences.ids, axis=1)
    classifier = networks.classifier.init(jax.random.key(0), method="create")["params"]
    stage, rows = course.cycle({"classifier": jax.device_get(classifier)}), _first(lengths, 768)

    def predict(weights: Any) -> np.ndarray:
        return run(networks, "rewrite", weights, course.sentences.ids[rows], np.ones_like(rows))[1]

    return [Run(config, stage, float(lengths.mean()), course, lengths[rows], predict)]


def trees(overrides: Mapping[str, Any]) -> list[Run]:
    """The constituency trees of SST."""
    config = _resolve("tree_lstm", overrides)
    stage, _, own, labels = tree_lstm.prepare(config, _load_trees(config.data).training)
    network = tree_lstm.TreeClassifier(config.model.encoder(), int(labels.max()))
    some = _only(own, _first(own.lengths, 768))
    predict = functools.partial(
        map_texts, functools.partial(tree_lstm.sentence_logits, network), tokens=some
    )
    return [
        Run(config, stage, float(own.lengths.mean()), (config, own, labels), some.lengths, predict)
    ]


def hotel_paragraphs(overrides: Mapping[str, Any]) -> list[Run]:
    config = _resolve("autoencoder", {"data.name": "hotels", **overrides})
    stage, lexicon, tokens = autoencoder.prepare(config, paragraphs.load(config.data).training)
    write = functools.partial(
        autoencoder.write, autoencoder.network_of(config.model, lexicon.tokenizer), 1
    )
    some = _only(tokens, _first(tokens.lengths, 192))

    def predict(weights: Any) -> np.ndarray:
        batches = engine.map_batches(
            write,
            weights,
            lambda own: tokens.collate(own.index, own.real),
            np.arange(len(some.lengths)),
            LEAST_CAPACITIES,
        )
        return np.concatenate([ids[: len(rows), :_COMPARED_WORDS] for rows, ids in batches])

    return [
        Run(config, stage, float(tokens.lengths.mean()), (config, tokens), some.lengths, predict)
    ]


def fine_tuning(overrides: Mapping[str, Any], name: str = "classify") -> list[Run]:
    """The first stage on Blitzer's books, under a random classifier."""
    config: Any = api.resolve(name, {"data.name": "blitzer", "classify.rounds": 0, **overrides})
    course = Course.of(config, _load(config.data).training)
    head = np.random.default_rng(0).normal(0, 0.02, (course.model.architecture.dim + 1, 2))
    head = head.astype(np.float32)
    weights = course.model.weights | {"classifier": {"kernel": head[1:], "bias": head[0]}}
    stage, rows = course.stage("source", weights), _first(course.pieces.lengths, 192)
    frozen, mean = (
        functools.cache(lambda: jax.device_put(stage.inputs.frozen)),
        course.short.lengths[course.source].mean(),
    )
    return [
        Run(
            config,
            stage,
            float(mean),
            course,
            course.pieces.lengths[rows],
            lambda own: course.logits(frozen() | own, rows),
        )
    ]


@dataclass(frozen=True)
class Case:
    runs: Callable[[Mapping[str, Any]], list[Run]]
    noise: tuple[str, ...]
    """The keys that a parity check sets to zero."""
    sizes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Other batches and texts, on which nothing was tuned."""
    rivals: tuple[str, ...] = tuple(PEERS)
    """The peers that a researcher would write. The ratio is over the fastest."""
    sides: tuple[str, ...] = tuple(PEERS)
    predicts: bool = True


def _pair(source: str, target: str) -> dict[str, Any]:
    return {"data.name": "blitzer", "data.source": source, "data.target": target}


def _batch(size: int) -> dict[str, dict[str, Any]]:
    return {f"batch {size}": {"train.batch_size": size}}


_HATN, _ACAN = ((f"{name}.dropout", f"{name}.word_dropout") for name in ("hatn", "acan"))
_SUPERVISED = tuple(f"train.{kind}dropout" for kind in ("", "word_", "vector_"))
_PADDED, _SORTED = ("eager", "compiled"), ("eager, packed", "compiled, packed")
_SHORT = {"short texts": _pair("kitchen", "electronics")}
_REVIEWS = _batch(200) | _SHORT | {"long texts": _pair("dvd", "books")}
_GRID = {"20 sentences": {"model.max_sentences": 20, "model.wrap": False}}
_LONG = {"long texts": _pair("dvd", "books") | {"train.max_tokens": 512}}
CASES = {
    "hatn": Case(hatn_joint, _HATN, _REVIEWS | _GRID, _PADDED),
    "acan": Case(acan, _ACAN, _REVIEWS, _PADDED),
    # Packing an LSTM's input is common practice, so those peers count.
    "atae_lstm": Case(
        atae_lstm,
        _SUPERVISED,
        _batch(25) | _batch(256) | {"laptops": {"data.name": "semeval14_laptops"}},
    ),
    "cycled_rl": Case(
        cycled_rl,
        ("cycled_rl.cycle_epochs",),
        _batch(256) | {"short texts": {"data.max_words": 8}},
    ),
    "tree_lstm": Case(trees, _SUPERVISED, _batch(256)),
    "autoencoder": Case(
        hotel_paragraphs,
        _SUPERVISED,
        _batch(128)
        | {"short texts": {"data.max_words": 25}, "long texts": {"data.max_words": 150}},
    ),
    "classify": Case(fine_tuning, ("train.dropout",), _batch(64) | _LONG, _SORTED, _SORTED),
    "classify_base": Case(
        functools.partial(fine_tuning, name="classify_base"),
        ("train.dropout",),
        _batch(64),
        _SORTED,
        _SORTED,
    ),
    "acan_sweep": Case(acan_sweep, _ACAN, rivals=_PADDED, sides=_PADDED, predicts=False),
    "atae_sweep": Case(lambda keys: _seeded(atae_lstm(keys)), _SUPERVISED, predicts=False),
}
_SMALL = {"data.variant": "small"}
ALONE: dict[str, dict[str, Any]] = {
    **{name: {"model.vectors": None} for name in ("absa", "cnn_aux")},
    "amn": {"model.vectors": None, "data.unlabelled": "test"},
    "dann": {"data.unlabelled": "test"},
    "caae": _SMALL,
    "mdal": _SMALL,
    "aspects": {},
    "rewrite": _SMALL | {"rewrite.cycles": 0, "rewrite.sentences": 8000},
}
"""Configs that have no peer, with their keys. `jaxsent.benchmark` measures them."""
