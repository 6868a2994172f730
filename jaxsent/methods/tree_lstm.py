"""Tree-LSTMs for sentiment (Tai, Socher and Manning, 2015), trained at every labelled node."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxsent import engine
from jaxsent.config import Config, TreeDataConfig
from jaxsent.data import text
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.data.labels import class_key
from jaxsent.data.sharing import shared
from jaxsent.data.trees.dataset import NEUTRAL, polarity
from jaxsent.data.trees.parsing import parse
from jaxsent.data.trees.tree import MAX_WORDS, Parsed, words_of
from jaxsent.encoders.forest import Forest, Trees
from jaxsent.encoders.lexicon import Lexicon, build_lexicon
from jaxsent.encoders.recurrent import Noise
from jaxsent.encoders.tree import TreeConfig, TreeLstm
from jaxsent.methods import supervised
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.encoding import BALANCED, Encoder, map_texts
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.losses import Terms, word_entropy
from jaxsent.nn.noise import dropout
from jaxsent.nn.segments import take
from jaxsent.nn.updates import Weights


@dataclass(frozen=True)
class TreeLstmConfig(Config):
    data: TreeDataConfig = field(default_factory=TreeDataConfig)
    train: supervised.SupervisedConfig = field(default_factory=supervised.SupervisedConfig)
    model: TreeConfig = field(default_factory=TreeConfig)


class Batch(NamedTuple):
    text: Forest
    label: Any  # [nodes] From 1; 0 is none.
    identity: Any  # [nodes] Keys a node's noise.
    real: Any  # [rows]


class TreeClassifier(nn.Module):
    encoder: TreeLstm
    classes: int

    def setup(self) -> None:
        self.output = nn.Dense(self.classes)

    @nn.nowrap
    def example(self) -> Batch:
        return Batch(Forest.example(), jnp.zeros(1, int), jnp.zeros(1, int), jnp.zeros(1, bool))

    def __call__(self, embedded: Array, forest: Forest) -> Float[Array, "rows classes"]:
        return self.output(self.encoder(embedded, forest, None).code)

    def terms(self, embedded: Array, batch: Batch, noise: Noise | None) -> Terms:
        """The nodes' losses, summed over each tree."""
        hidden = self.encoder.nodes(embedded, batch.text, noise).hidden
        if noise:
            key = jax.random.fold_in(noise.key, 1)
            hidden = dropout(key, hidden, batch.identity, noise.dropout)
        logits, label = self.output(hidden), batch.label - 1
        right, trees = take(logits.argmax(axis=1) == label, batch.text.root), batch.real.sum()
        return {
            "loss": (word_entropy(logits, label).sum(where=label >= 0), trees),
            "accuracy": (right.sum(where=batch.real), trees),
        }


@functools.partial(jax.jit, static_argnums=0)
def sentence_logits(network: TreeClassifier, weights: Weights, forest: Forest) -> Array:
    return network.apply({"params": weights.network}, take(weights.table, forest.ids), forest)  # type: ignore[return-value]


def node_labels(trees: Trees, data: TrainingData, binary: bool) -> Int[np.ndarray, " nodes"]:
    """From 1. A neutral phrase gets a class that prediction ignores, if no sentence is neutral."""
    numbers = {class_key(own): number for number, own in enumerate(data.classes, start=1)}
    numbers.setdefault(class_key(NEUTRAL), len(data.classes) + 1)
    spelled = [node.label for tree in trees.trees for node in tree.nodes]
    found = {
        own: numbers.get(class_key(polarity(own) if binary else own), 0)
        for own in filter(None, set(spelled))
    }
    labels = np.array([found.get(own or "", 0) for own in spelled], np.int32)
    labels[trees.node_bounds[1:] - 1] = data.train.labels + 1
    return labels


@shared
def _parsed(data: TrainingData, parser: str, whole: bool) -> tuple[list[Parsed], text.Corpus]:
    """The training trees, and the words for a vocabulary: theirs, or those of every split."""
    texts = parse(data.train.texts, parser)
    others = parse(data.dev.texts + data.test_texts, parser) if whole else []
    return texts, text.of_words([words_of(own, own.tree) for own in texts + others])


def prepare(
    config: TreeLstmConfig, data: TrainingData
) -> tuple[engine.Stage, Lexicon, Trees, Int[np.ndarray, " nodes"]]:
    model = config.model
    texts, corpus = _parsed(data, model.parser, model.test_vocabulary)
    lexicon = build_lexicon(model, corpus, config.seed)
    tokenise = model.tokenise(lexicon.tokenizer)
    trees, dev = tokenise(texts), tokenise(data.dev.texts)
    labels = node_labels(trees, data, config.data.binary)
    training, exact = (
        TreeClassifier(model.encoder(dtype), int(labels.max()))
        for dtype in (engine.compute_dtype(config.engine), "float32")
    )

    def collate(rows: Rows) -> Batch:
        index = rows.index[rows.real]
        sizes, nodes = trees.sizes[index], text.spans(trees.node_bounds, index)
        identity = (2 * MAX_WORDS * rows.slot[rows.real]).repeat(sizes) + text.ranks(sizes)
        columns = (Ragged(own, ("nodes",)) for own in (labels[nodes], identity))
        return Batch(trees.collate(rows.index, rows.real), *columns, rows.real)  # type: ignore[call-arg]

    def score(weights: Weights) -> dict[str, float]:
        logits = map_texts(functools.partial(sentence_logits, exact), weights, dev)
        return accuracy_and_loss(logits[:, : len(data.classes)], data.dev.labels)

    given = training, lexicon.table, trees.sizes, collate, score
    return supervised.stage("trees", config.train, *given, "accuracy"), lexicon, trees, labels


def train(config: TreeLstmConfig, data: TrainingData) -> Training:
    stage, lexicon, _, labels = prepare(config, data)
    weights = lexicon.trimmed((yield stage).weights) | {"classes": np.array([len(data.classes)])}
    balanced = config.model.parser == "balanced" and not isinstance(data.train.texts[0], Parsed)
    return Trained(
        Saved(weights, lexicon.tokenizer.files()),
        lexicon.summary | {"labelled_nodes": int(np.count_nonzero(labels))},
        [BALANCED] * balanced,
    )


class TreeReader:
    def __init__(self, config: TreeLstmConfig, saved: Saved) -> None:
        self._weights = jax.device_put(Weights(saved.weights["network"], saved.weights["table"]))
        self.encoder = Encoder.of(config.model, Saved(self._weights._asdict(), saved.files))
        self.embed = self.encoder.vectors
        outputs = len(self._weights.network["output"]["bias"])
        self._network = TreeClassifier(config.model.encoder(), outputs)
        self._classes = int(saved.weights["classes"][0])

    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        trees = self.encoder.tokenise(texts)
        logits = map_texts(functools.partial(sentence_logits, self._network), self._weights, trees)
        return logits[:, : self._classes], trees.notes()


METHOD = Method(TreeLstmConfig, train, TreeReader)
