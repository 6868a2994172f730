"""The whole SemEval job in one model: categories, terms, the links between them, and polarity."""

import functools
from dataclasses import dataclass, field, replace
from typing import Any

import jax

from jaxsent import engine
from jaxsent.config import AspectDataConfig, Config, setting
from jaxsent.data import tokenizers
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.encoders.lanes import Sequences
from jaxsent.encoders.lexicon import Lexicon, LexiconConfig
from jaxsent.encoders.recurrent import BiLstm
from jaxsent.methods import supervised
from jaxsent.methods.aspect import scoring
from jaxsent.methods.aspect.absa.network import Absa
from jaxsent.methods.aspect.absa.reader import AbsaReader, Sentences, Tokenise
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.lexicon import lexicon_of
from jaxsent.methods.aspect.reader import Lessons
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.encoding import Encoder, described
from jaxsent.nn.updates import Weights


@dataclass(frozen=True)
class AbsaModelConfig(LexiconConfig):
    hidden: int = setting(128, "The width of each direction of the LSTM.", least=1)
    encoder: str | None = setting(
        None, "The run of an autoencoder or tree_lstm, to fine-tune in the LSTM's place.", path=True
    )
    max_length: int = setting(200, "The most words that are read at once.", least=8)


@dataclass(frozen=True)
class AbsaConfig(Config):
    data: AspectDataConfig = field(default_factory=AspectDataConfig)
    train: supervised.SupervisedConfig = field(default_factory=supervised.SupervisedConfig)
    model: AbsaModelConfig = field(default_factory=AbsaModelConfig)


def heads(encoder: Any, scheme: Scheme) -> Absa:
    numbers: dict[tuple[int, str], int] = {}
    pieces = ((*name.partition("#")[::2], name) for name in scheme.categories)
    parts = tuple(
        tuple(numbers.setdefault(key, len(numbers)) for key in enumerate(own)) for own in pieces
    )
    return Absa(encoder, len(scheme.classes), parts, scheme.terms, scheme.linked)


def dev_scores(analyst: Analyst, data: AspectData) -> dict[str, float]:
    scores = scoring.score(analyst, data.dev)
    own = {n: scores[n] for n in ("accuracy", "category_f1", "target_f1") if n in scores}
    return own | {"mean": sum(own.values()) / len(own)}


def stage(
    config: AbsaConfig, data: AspectData, encoder: Any, tokenise: Tokenise, first: Weights
) -> engine.Stage:
    """`first` holds the embedding table, and the encoder's weights or None."""
    rough = encoder.clone(dtype=engine.compute_dtype(config.engine))
    training, exact = heads(rough, data.scheme), heads(encoder, data.scheme)
    limit = config.model.max_length
    sentences = Sentences(tokenise, *Lessons.of(data.train, data.scheme, limit))

    def score(weights: Weights) -> dict[str, float]:
        return dev_scores(Analyst(AbsaReader(exact, weights, tokenise, limit), data.scheme), data)

    given = training, first.table, sentences.tokens.lengths, sentences.collate, score
    return supervised.stage(
        "opinions", config.train, *given, "mean", first.network and {"encoder": first.network}
    )


def train(config: AbsaConfig, data: AspectData) -> Training:
    if config.model.encoder:
        lent = Encoder.borrow(config.model.encoder)
        lexicon = Lexicon(lent.tokenizer, lent.weights.table, {})
        files, first, highlights = lent.files(), lent.weights, lent.highlights
    else:
        lexicon = lexicon_of(config.model, data, config.seed)
        files, first, highlights = lexicon.tokenizer.files(), Weights(None, lexicon.table), []
    weights = lexicon.trimmed((yield stage(config, data, *_encoder(config, files), first)).weights)
    reader = _reader(config, saved := Saved(weights, files), data.scheme)
    return replace(scoring.trained(reader, data, saved, lexicon.summary), highlights=highlights)


def _encoder(config: AbsaConfig, files: dict[str, bytes]) -> tuple[Any, Tokenise]:
    tokenizer = tokenizers.load(files)
    if config.model.encoder:
        lender = described(files)
        return lender.encoder(), lender.tokenise(tokenizer)
    return BiLstm(config.model.hidden), functools.partial(Sequences, tokenizer)


def _reader(config: AbsaConfig, saved: Saved, scheme: Scheme) -> AbsaReader:
    encoder, tokenise = _encoder(config, saved.files)
    weights = jax.device_put(Weights(**saved.weights))
    return AbsaReader(heads(encoder, scheme), weights, tokenise, config.model.max_length)


def load(config: AbsaConfig, saved: Saved) -> Analyst:
    return Analyst.load(saved.files, functools.partial(_reader, config, saved))


METHOD = Method(AbsaConfig, train, load)
