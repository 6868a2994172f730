"""CNN-aux (Yu and Jiang, 2016): a second CNN must guess the classes of the hidden pivots.

The heads and the training are HATN's, without its domain head.
"""

import functools
from dataclasses import dataclass, field
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Array

from jaxsent import engine
from jaxsent.config import Config, setting
from jaxsent.data.dataset import TrainingData
from jaxsent.data.stop_words import can_be_pivot
from jaxsent.encoders.cnn import Blocks, Cnn, CnnConfig, Windows
from jaxsent.encoders.lexicon import build_lexicon
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.domain.hatn.config import HatnTrainConfig, HeadOptions
from jaxsent.methods.domain.hatn.network import NP_NET, P_NET, Batch, Network, Perturbation
from jaxsent.methods.domain.hatn.pivots import OPEN_CLASSES, load_tagger
from jaxsent.methods.domain.hatn.reader import SavedReader
from jaxsent.methods.domain.hatn.stages import Phase
from jaxsent.methods.domain.pools import Pools


@dataclass(frozen=True)
class CnnAuxOptions(HeadOptions):
    pivot_weight: float = setting(
        1.0, "The weight of the pivot losses; 0 is one CNN alone.", least=0
    )
    pivot_share: float = setting(
        0.05, "The share of the candidates that each class takes as pivots.", least=0, below=1
    )
    min_uses: int = setting(5, "The uses that a candidate needs in each domain.", least=1)
    tag_filter: bool = setting(
        False, "Take only adjectives, adverbs and verbs as candidates. Needs the spacy extra."
    )


@dataclass(frozen=True)
class CnnAuxConfig(Config):
    train: HatnTrainConfig = field(default_factory=HatnTrainConfig)
    model: CnnConfig = field(default_factory=CnnConfig)
    cnn_aux: CnnAuxOptions = field(default_factory=CnnAuxOptions)


class CnnAux(Network, kw_only=True):
    filters: int
    normalise: bool
    adversarial = False

    @nn.nowrap
    def example(self) -> Blocks:
        return Blocks.example()

    def encode(self, embedded: Array, batch: Batch, train: Perturbation | None) -> dict[str, Any]:
        return {
            name: Cnn(self.filters, self.dtype, self.normalise, name=name)(
                embedded, batch.text, len(batch.identity), hide=name == NP_NET
            )
            for name in self.networks
        }


def select_pivots(pools: Pools, classes: int, options: CnnAuxOptions) -> list[list[str]]:
    """For each class, the candidates with the highest `P(w|y) log(P(w|y) / P(w|not y))`."""
    corpus = pools.corpus
    shared = np.minimum(corpus.counts(pools.source), corpus.counts(pools.target))
    candidates = [
        w for w in np.flatnonzero(shared >= options.min_uses) if can_be_pivot(corpus.words[w])
    ]
    if options.tag_filter:
        tagger = load_tagger("cnn_aux.tag_filter")
        candidates = [
            w for w in candidates if tagger([corpus.words[w]])[0].startswith(OPEN_CLASSES)
        ]
    labels = pools.labels[pools.train]
    uses = np.array([corpus.counts(pools.train[labels == label]) for label in range(classes)])
    own, others = (
        (counts[:, candidates] + 1) / (counts.sum(axis=1, keepdims=True) + len(corpus.words))
        for counts in (uses, uses.sum(axis=0) - uses)
    )
    scores = own * np.log(own / others)
    chosen = []
    for label, row in enumerate(scores):
        top = np.argsort(-row, kind="stable")[: int(np.ceil(options.pivot_share * len(row)))]
        top = top[(row[top] > 0) & (scores[:, top].argmax(axis=0) == label)]
        chosen.append([corpus.words[candidates[index]] for index in top])
    return chosen


def train(config: CnnAuxConfig, data: TrainingData) -> Training:
    options, classes = config.cnn_aux, len(data.classes)
    pools = Pools.of(data, config.model.test_vocabulary)
    adapt = options.pivot_weight > 0 and pools.can_adapt()
    pivots = select_pivots(pools, classes, options) if adapt else [[]] * classes
    lexicon = build_lexicon(config.model, pools.corpus, config.seed)
    windows = Windows(config.model, lexicon.tokenizer, pools.corpus)
    dtype, networks = engine.compute_dtype(config.engine), (P_NET, NP_NET) if adapt else (P_NET,)
    network = CnnAux(
        networks, classes, dtype, filters=config.model.filters, normalise=config.model.normalise
    )
    phase = Phase("cnn_aux", config.train, options, pools, lexicon, windows, network, pivots, adapt)
    return (yield from phase.alone(data))


def load(config: CnnAuxConfig, saved: Saved) -> SavedReader:
    build = functools.partial(
        CnnAux, filters=config.model.filters, normalise=config.model.normalise
    )
    return SavedReader(saved, build, functools.partial(Windows, config.model))


METHOD = Method(CnnAuxConfig, train, load, streams=True)
