"""The paragraph autoencoders of Li, Luong and Jurafsky (2015)."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsent import engine
from jaxsent.config import Config, ParagraphDataConfig
from jaxsent.data import paragraphs, text
from jaxsent.data.batching import Rows
from jaxsent.data.paragraphs import ParagraphData, Passages
from jaxsent.data.sharing import shared
from jaxsent.data.tokenizers import Tokenizer
from jaxsent.encoders.lexicon import Lexicon, build_lexicon
from jaxsent.encoders.paragraph import ParagraphConfig
from jaxsent.encoders.paragraph_layout import (
    MARKERS,
    Layout,
    Paragraphs,
    with_markers,
    without_markers,
)
from jaxsent.encoders.tokens import LEAST_CAPACITIES
from jaxsent.methods import supervised
from jaxsent.methods.autoencoder.network import Autoencoder, Batch, Decoder
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.encoding import Encoder
from jaxsent.metrics import reconstruction
from jaxsent.nn.updates import Weights
from jaxsent.report import sections as parts

_DEV_ROWS, _EXAMPLES = 256, 12


@dataclass(frozen=True)
class AutoencoderConfig(Config):
    data: ParagraphDataConfig = field(default_factory=ParagraphDataConfig)
    train: supervised.SupervisedConfig = field(default_factory=supervised.SupervisedConfig)
    model: ParagraphConfig = field(default_factory=ParagraphConfig)


def network_of(model: ParagraphConfig, tokenizer: Tokenizer, dtype: str = "float32") -> Autoencoder:
    decoder = Decoder(*model.sizes(dtype), attends=model.kind == "attention")
    return Autoencoder(model.encoder(dtype), decoder, len(tokenizer.entries) + MARKERS)


@functools.partial(jax.jit, static_argnums=(0, 1))
def write(network: Autoencoder, beam: int, weights: Weights, layout: Layout) -> Array:
    return network.apply({"params": weights.network}, weights.table, layout, beam, method="write")  # type: ignore[return-value]


class Reconstructor:
    """A long text is read as several paragraphs."""

    def __init__(self, config: AutoencoderConfig, saved: Saved) -> None:
        self._weights = jax.device_put(Weights(**saved.weights))
        self.encoder = Encoder.of(config.model, Saved(self._weights._asdict(), saved.files))
        self._network = network_of(config.model, self.encoder.tokenizer)
        self._limit = config.data.max_words

    def paragraphs(self, texts: Sequence[str], beam: int = 1) -> tuple[list[str], list[str]]:
        """The reconstruction and the note of texts that are short enough."""
        tokens, function = (
            self.encoder.tokenise(texts),
            functools.partial(write, self._network, beam),
        )
        # Decoding lasts as long as the longest input so far, so those of very many pieces go last.
        batches = engine.map_batches(
            function,
            self._weights,
            lambda rows: tokens.collate(rows.index, rows.real),
            order := np.argsort(tokens.lengths > 3 * self._limit, kind="stable"),
            LEAST_CAPACITIES,
        )
        ids = [without_markers(own) for rows, found in batches for own in found[: len(rows)]]
        ids = [ids[place] for place in np.argsort(order)]
        return [paragraphs.join(self.encoder.tokenizer.decode(own)) for own in ids], tokens.notes()

    def _cut(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The paragraphs, their lengths, and the bounds of each text's."""
        found = [own or [("", 1)] for own in paragraphs.cut(texts, self._limit)]
        pieces, lengths = zip(*itertools.chain(*found), strict=True)
        return list(pieces), np.array(lengths), text.starts(np.array([*map(len, found)]))

    def __call__(self, texts: Sequence[str], beam: int = 1) -> tuple[list[str], list[str]]:
        pieces, _, bounds = self._cut(texts)
        outputs, notes = self.paragraphs(pieces, beam)
        return [" ".join(outputs[a:b]) for a, b in itertools.pairwise(bounds)], _common(
            notes, bounds
        )

    def embed(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows width"], list[str]]:
        """The mean of a text's paragraphs' codes, weighted by their lengths."""
        pieces, lengths, bounds = self._cut(texts)
        codes, notes = self.encoder.vectors(pieces)
        totals = np.add.reduceat(codes * lengths[:, None].astype(np.float32), bounds[:-1])
        return totals / np.add.reduceat(lengths, bounds[:-1])[:, None], _common(notes, bounds)

    def score(self, gold: Passages, beam: int = 1) -> dict[str, Any]:
        return reconstruction.scores(gold.texts, self.paragraphs(gold.texts, beam)[0], gold.domains)


def _common(notes: list[str], bounds: np.ndarray) -> list[str]:
    """For each text, the note that all of its paragraphs have."""
    return [notes[a] * (len(set(notes[a:b])) == 1) for a, b in itertools.pairwise(bounds)]


@shared
def _corpus(data: ParagraphData, whole: bool) -> text.Corpus:
    return text.split(data.train.texts + (data.dev.texts + data.test_texts) * whole, marks=True)


def _saved(lexicon: Lexicon, weights: Weights) -> Saved:
    return Saved(lexicon.trimmed(weights), lexicon.tokenizer.files())


def prepare(
    config: AutoencoderConfig, data: ParagraphData
) -> tuple[engine.Stage, Lexicon, Paragraphs]:
    model = config.model
    lexicon = build_lexicon(model, _corpus(data, model.test_vocabulary), config.seed)
    shape, spread = (MARKERS, lexicon.table.shape[1]), model.random_range
    markers = np.random.default_rng([config.seed, 1]).uniform(-spread, spread, shape)
    lexicon = lexicon._replace(table=with_markers(lexicon.table, markers))
    tokens = model.tokenise(lexicon.tokenizer)(data.train.texts)
    dev = Passages(*(own[:_DEV_ROWS] for own in data.dev))
    given = {}
    if model.init_range is None:
        # The output layer starts at the words' frequencies, and at their vectors if those fit.
        counts = np.bincount(tokens.ids, minlength=len(lexicon.table)) + 1
        given["bias"] = np.log(counts / counts.sum())
        given |= {"output": lexicon.table.T} if shape[1] == model.hidden else {}

    def collate(rows: Rows) -> Batch:
        layout = tokens.collate(rows.index, rows.real)._replace(identity=rows.slot)
        return Batch(layout, tokens.script(rows), rows.real)

    def score(weights: Weights) -> dict[str, float]:
        found = Reconstructor(config, _saved(lexicon, weights)).score(dev)
        return {name: found[name] for name in ("rouge_1", "rouge_gain", "rouge_2")}

    network = network_of(model, lexicon.tokenizer, engine.compute_dtype(config.engine))
    arguments = network, lexicon.table, tokens.lengths, collate, score, "rouge_gain", given
    return supervised.stage("paragraphs", config.train, *arguments), lexicon, tokens


def train(config: AutoencoderConfig, data: ParagraphData) -> Training:
    stage, lexicon, _ = prepare(config, data)
    saved = _saved(lexicon, (yield stage).weights)

    def sections(test: Any) -> list[dict[str, Any]]:
        texts = (test or data.dev).texts[:_DEV_ROWS]
        pairs = [*map(parts.Pair, texts, Reconstructor(config, saved).paragraphs(texts)[0])]
        caption = "Held-out paragraphs, and what the decoder wrote with no help."
        return [parts.pairs("Reconstructions", caption, pairs[:: -(-len(pairs) // _EXAMPLES)])]

    parameters = sum(leaf.size for leaf in jax.tree.leaves(saved.weights))
    return Trained(saved, lexicon.summary | {"parameters": parameters}, sections=sections)


METHOD = Method(AutoencoderConfig, train, Reconstructor)
