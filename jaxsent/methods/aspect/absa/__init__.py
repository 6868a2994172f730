"""The whole SemEval job in one model: categories, terms, the links between them, and polarity."""

import functools
from dataclasses import dataclass, field
from typing import Any

import jax

from jaxsent import engine
from jaxsent.config import AspectDataConfig, Config, setting
from jaxsent.data import tokenizers
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.encoders.lanes import Sequences
from jaxsent.encoders.lexicon import LexiconConfig
from jaxsent.encoders.recurrent import BiLstm
from jaxsent.methods import supervised
from jaxsent.methods.aspect import analysis, scoring
from jaxsent.methods.aspect.absa.network import Absa
from jaxsent.methods.aspect.absa.reader import AbsaReader, Sentences, Tokenise
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.lexicon import lexicon_of
from jaxsent.methods.aspect.reader import AspectMethod, Lessons
from jaxsent.methods.base import Saved, Trained, Training
from jaxsent.nn.updates import Weights


@dataclass(frozen=True)
class AbsaModelConfig(LexiconConfig):
    hidden: int = setting(128, "The width of each direction of the LSTM.", least=1)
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


def stage(
    config: AbsaConfig, data: AspectData, encoders: tuple[Any, Any], tokenise: Tokenise, table: Any
) -> engine.Stage:
    """`encoders` are one encoder in the precision of training, and in that of prediction."""
    training, exact = (heads(encoder, data.scheme) for encoder in encoders)
    limit = config.model.max_length
    sentences = Sentences(tokenise, *Lessons.of(data.train, data.scheme, limit))

    def score(weights: Weights) -> dict[str, float]:
        analyst = Analyst(AbsaReader(exact, weights, tokenise, limit), data.scheme)
        scores = scoring.score(analyst, data.dev)
        own = {n: scores[n] for n in ("accuracy", "category_f1", "target_f1") if n in scores}
        return own | {"mean": sum(own.values()) / len(own)}

    given = training, table, sentences.tokens.lengths, sentences.collate, score
    return supervised.stage("opinions", config.train, *given, "mean")


def train(config: AbsaConfig, data: AspectData) -> Training:
    lexicon, model = lexicon_of(config.model, data, config.seed), config.model
    tokenise = functools.partial(Sequences, lexicon.tokenizer)
    encoders = BiLstm(model.hidden, engine.compute_dtype(config.engine)), BiLstm(model.hidden)
    weights = lexicon.trimmed(
        (yield stage(config, data, encoders, tokenise, lexicon.table)).weights
    )
    reader = _reader(config, weights, lexicon.tokenizer, data.scheme)
    analyst = scoring.tuned(Analyst(reader, data.scheme), data.dev, context=True)
    return Trained(
        Saved(weights, lexicon.tokenizer.files() | analyst.files()),
        summary=lexicon.summary | {"thresholds": vars(analyst.thresholds)},
        sections=lambda test: analysis.sections(analyst, test or data.dev),  # type: ignore[arg-type]
    )


def _reader(config: AbsaConfig, weights: Any, tokenizer: Any, scheme: Scheme) -> AbsaReader:
    network, tokenise = (
        heads(BiLstm(config.model.hidden), scheme),
        functools.partial(Sequences, tokenizer),
    )
    return AbsaReader(
        network, jax.device_put(Weights(**weights)), tokenise, config.model.max_length
    )


def load(config: AbsaConfig, saved: Saved) -> Analyst:
    reader = functools.partial(_reader, config, saved.weights, tokenizers.load(saved.files))
    return Analyst.load(saved.files, reader)


METHOD = AspectMethod(AbsaConfig, train, load)
