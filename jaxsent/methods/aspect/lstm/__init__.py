"""ATAE-LSTM (Wang, Huang, Zhao and Zhu, EMNLP 2016), with TD- and TC-LSTM (Tang et al., 2016).

Each is given a sentence and one aspect, and answers with a polarity.
"""

from dataclasses import dataclass, field
from typing import Literal

import jax
import numpy as np

from jaxsent import engine
from jaxsent.config import AspectDataConfig, Config, setting
from jaxsent.data import tokenizers
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.encoders.lexicon import Lexicon, LexiconConfig
from jaxsent.errors import MismatchError
from jaxsent.methods import supervised
from jaxsent.methods.aspect import analysis
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.lexicon import lexicon_of
from jaxsent.methods.aspect.lstm.network import ATTENDS, TWO_SIDED, AspectLstm
from jaxsent.methods.aspect.lstm.reader import LstmReader, Questions, answer
from jaxsent.methods.aspect.reader import Lessons
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.updates import Weights


@dataclass(frozen=True)
class LstmModelConfig(LexiconConfig):
    variant: Literal["lstm", "td", "tc", "ae", "at", "atae"] = setting(
        "atae", "Which of the family; td and tc need terms."
    )
    attention: Literal["published", "repaired"] = setting(
        "published", "For at and atae. Only the repaired one lets the aspect move the weights."
    )
    init_range: float | None = setting(
        None, "Weights start within ± this; null scales it to each layer.", least=1e-6
    )
    max_length: int = setting(100, "The most words that are read for an aspect.", least=8)


@dataclass(frozen=True)
class LstmConfig(Config):
    data: AspectDataConfig = field(default_factory=AspectDataConfig)
    train: supervised.SupervisedConfig = field(default_factory=supervised.SupervisedConfig)
    model: LstmModelConfig = field(default_factory=LstmModelConfig)


def check(config: LstmConfig, kind: str | None = None) -> None:
    kind, model = kind or config.data.aspects, config.model
    if kind == "both":
        raise MismatchError(
            "These models take one kind of aspect: data.aspects=terms or categories."
        )
    if kind == "categories" and model.variant in TWO_SIDED:
        raise MismatchError(
            f"{model.variant.upper()}-LSTM reads towards a term from both sides, and a category "
            "has no place in the sentence. Set data.aspects=terms, or use atae_lstm."
        )
    if model.attention == "repaired" and model.variant not in ATTENDS:
        raise MismatchError(
            f"model.variant={model.variant} has no attention to repair. Use at or atae."
        )


def network_of(config: LstmConfig, scheme: Scheme) -> AspectLstm:
    model, sizes = config.model, (len(scheme.classes), len(scheme.categories))
    repaired, dtype = model.attention == "repaired", engine.compute_dtype(config.engine)
    return AspectLstm(model.variant, repaired, model.dim, *sizes, model.init_range, dtype)


def prepare(config: LstmConfig, data: AspectData) -> tuple[engine.Stage, Lexicon, Questions]:
    check(config, data.scheme.kind)
    lexicon, network = lexicon_of(config.model, data, config.seed), network_of(config, data.scheme)
    questions, dev = (
        Questions(
            lexicon.tokenizer, *Lessons.of(part, data.scheme, config.model.max_length).labelled()
        )
        for part in (data.train, data.dev)
    )

    def score(weights: Weights) -> dict[str, float]:
        logits = np.array([output.logits for output in answer(network, weights, dev)])
        return accuracy_and_loss(logits, dev.labels)

    given = network, lexicon.table, questions.sequences.lengths, questions.collate, score
    return supervised.stage("polarity", config.train, *given, "accuracy"), lexicon, questions


def train(config: LstmConfig, data: AspectData) -> Training:
    stage, lexicon, _ = prepare(config, data)
    weights = lexicon.trimmed((yield stage).weights)
    network, model = network_of(config, data.scheme), config.model
    reader = LstmReader(network, Weights(**weights), lexicon.tokenizer, model.max_length)
    analyst = Analyst(reader, data.scheme)
    blind = model.variant == "at" and model.attention == "published"
    caption = "As published, AT-LSTM attends alike for every aspect." * blind
    return Trained(
        Saved(weights, lexicon.tokenizer.files() | analyst.files()),
        summary=lexicon.summary,
        sections=lambda test: analysis.sections(analyst, test or data.dev, caption),  # type: ignore[arg-type]
    )


def load(config: LstmConfig, saved: Saved) -> Analyst:
    given = (
        jax.device_put(Weights(**saved.weights)),
        tokenizers.load(saved.files),
        config.model.max_length,
    )
    return Analyst.load(saved.files, lambda scheme: LstmReader(network_of(config, scheme), *given))


METHOD = Method(LstmConfig, train, load, check=check)
