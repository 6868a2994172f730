"""Unpaired sentiment-to-sentiment translation by cycled reinforcement learning (Xu et al., 2018).

A neutralizer masks a sentence's emotional words, and one of two decoders writes it anew.
"""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxsent import engine
from jaxsent.config import Config, RewriteDataConfig, setting
from jaxsent.data.dataset import TrainingData
from jaxsent.data.rewriting.words import Vocabulary
from jaxsent.errors import MismatchError
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.rewrite import descent, rewriter
from jaxsent.methods.rewrite.batches import Sentences, WordsConfig, prepare
from jaxsent.methods.rewrite.cycled.networks import Classifier, Emotionalizer, Neutralizer
from jaxsent.methods.rewrite.cycled.objectives import Cycle, Networks, Pretraining
from jaxsent.methods.rewrite.layers import run
from jaxsent.metrics.classification import accuracy_and_loss, log_probabilities


@dataclass(frozen=True)
class CycledModelConfig(WordsConfig):
    width: int = setting(128, "The width of the embeddings.", least=1)
    dim: int = setting(256, "The width of the emotionalizer's LSTMs.", least=1)
    tagger_dim: int = setting(128, "That of the classifier's and the neutralizer's.", least=1)
    backwards: bool = setting(True, "Encode from the last word to the first, which learns sooner.")
    beam: int = setting(4, "The width of the beam in prediction; 1 is greedy.", least=1, below=17)
    published_init: bool = setting(False, "Start the weights as the authors' code does.")


@dataclass(frozen=True)
class CycledOptions:
    neutralizer: bool = setting(True, "False is the emotionalizer alone, on whole sentences.")
    pretrain: bool = setting(True, "False starts the cycle from random weights.")
    reinforce: bool = setting(True, "False trains only the emotionalizer in the cycle, as long.")
    classifier_epochs: float = setting(0.7, "The first stage's length.", least=0)
    neutralizer_epochs: float = setting(0.3, "The second's. train.epochs is the third's.", least=0)
    cycle_epochs: float = setting(0.5, "The fourth stage's length.", least=0)
    word_dropout: float = setting(
        0.1, "The share of words hidden from the classifier.", least=0, below=1
    )
    confidence: float = setting(
        0.8,
        "Later stages leave out sentences whose label the classifier gives less.",
        least=0,
        below=1,
    )
    samples: int = setting(4, "Masks drawn for each sentence.", least=2, below=65)
    beta: float = setting(2.0, "Above 1, the reward favours sentiment over content.", least=1e-3)
    entropy: float = setting(0.0, "The weight of a bonus for uncertain masks.", least=0)
    policy_rate: float = setting(0.0003, "The neutralizer's rate in the cycle.", least=0)
    rebuilding_rate: float = setting(0.0012, "The emotionalizer's rate in the cycle.", least=0)


@dataclass(frozen=True)
class CycledConfig(Config):
    data: RewriteDataConfig = field(default_factory=RewriteDataConfig)
    train: descent.DescentConfig = field(default_factory=descent.DescentConfig)
    model: CycledModelConfig = field(default_factory=CycledModelConfig)
    cycled_rl: CycledOptions = field(default_factory=CycledOptions)


def check(config: CycledConfig) -> None:
    if not (config.cycled_rl.neutralizer or config.cycled_rl.pretrain):
        raise MismatchError(
            "With no neutralizer and no pre-training, nothing is trained. Keep one."
        )


def networks_of(model: CycledModelConfig, words: int, dtype: str = "float32") -> Networks:
    small = words, model.width, model.tagger_dim, model.published_init, dtype
    large = words, model.width, model.dim, model.published_init, dtype
    writer = Emotionalizer(*large, outputs=model.outputs(words), backwards=model.backwards)
    return Networks(Classifier(*small), Neutralizer(*small), writer, model.beam)


@dataclass(frozen=True)
class Course:
    """One run's stages. Each takes the weights of those before."""

    config: CycledConfig
    vocabulary: Vocabulary
    sentences: Sentences
    dev: Sentences

    def networks(self, training: bool = False) -> Networks:
        dtype = engine.compute_dtype(self.config.engine) if training else "float32"
        return networks_of(self.config.model, len(self.vocabulary), dtype)

    def _pretraining(
        self, name: str, score: Any, select: str | None, **options: Any
    ) -> engine.Stage:
        objective = Pretraining(self.networks(training=True), name)
        return descent.stage(
            name, objective, self.sentences, self.config.train, score, select, **options
        )

    def classifier(self) -> engine.Stage:
        def score(params: Any) -> dict[str, float]:
            return accuracy_and_loss(
                run(self.networks(), "teach", params, self.dev.ids)[0], self.dev.labels
            )

        options = self.config.cycled_rl
        settings = {"word_dropout": options.word_dropout}
        return self._pretraining(
            "classifier", score, "-loss", epochs=options.classifier_epochs, settings=settings
        )

    def taught(self, params: Any) -> "Course":
        """With the classifier's masks, and without the training sentences that it doubts."""
        (logits, kept), (_, dev_kept) = (
            run(self.networks(), "teach", params, own.ids) for own in (self.sentences, self.dev)
        )
        ids, labels, options = self.sentences.ids, self.sentences.labels, self.config.cycled_rl
        sure = np.exp(log_probabilities(logits))[np.arange(len(ids)), labels] >= options.confidence
        # A classifier that doubts most of a class has learned too little to filter it.
        sure |= (np.bincount(labels, sure) < np.bincount(labels) / 2)[labels]
        if not options.neutralizer:
            return dataclasses.replace(self, sentences=self.sentences.take(sure))
        dev = Sentences(self.dev.ids, self.dev.labels, dev_kept)
        return dataclasses.replace(self, sentences=Sentences(ids, labels, kept).take(sure), dev=dev)

    def neutralizer(self) -> engine.Stage:
        def score(params: Any) -> dict[str, float]:
            agree = run(self.networks(), "masks", params, self.dev.ids) == self.dev.kept
            return {"accuracy": float(agree[self.dev.ids > 0].mean())}

        return self._pretraining(
            "neutralizer", score, "accuracy", epochs=self.config.cycled_rl.neutralizer_epochs
        )

    def assess(self, params: Any) -> dict[str, float]:
        """The dev reward, with the masks that prediction would use."""
        dev, networks = self.dev, self.networks()
        kept = (
            run(networks, "masks", {n: params[n] for n in params if n == "neutralizer"}, dev.ids)
            if "neutralizer" in params
            else dev.kept
        )
        beta = np.full(len(kept), self.config.cycled_rl.beta)
        needed = {name: params[name] for name in ("classifier", "emotionalizer")}
        found = run(networks, "assess", needed, dev.ids, dev.labels, beta, kept)
        return {name: float(values.mean()) for name, values in found.items()}

    def emotionalizer(self, given: dict[str, Any]) -> engine.Stage:
        return self._pretraining("emotionalizer", lambda own: self.assess(given | own), None)

    def cycle(self, given: dict[str, Any]) -> engine.Stage:
        options = self.config.cycled_rl
        return descent.stage(
            "cycle",
            Cycle(self.networks(training=True), options.samples, options.reinforce),
            self.sentences,
            self.config.train,
            lambda own: self.assess({**given, **own}),
            "reward",
            epochs=options.cycle_epochs,
            given=given,
            rates={"neutralizer": options.policy_rate, "emotionalizer": options.rebuilding_rate},
            settings={"beta": options.beta, "entropy": options.entropy},
        )


def train(config: CycledConfig, data: TrainingData) -> Training:
    options, course = config.cycled_rl, Course(config, *prepare(config.model, data))
    params = dict((yield course.classifier()).weights)
    course = course.taught(params)
    summary: dict[str, Any] = {
        "vocabulary": len(course.vocabulary),
        "sentences": len(course.sentences.ids),
    }
    if options.neutralizer and (options.pretrain or not options.reinforce):
        params |= (yield course.neutralizer()).weights
    if options.pretrain:
        result = yield course.emotionalizer(dict(params))
        params |= result.weights
        summary["dev_reward_before_cycle"] = result.scores["reward"]
    if options.neutralizer:
        result = yield course.cycle(dict(params))
        params |= result.weights
        summary["dev_reward"] = result.scores["reward"]
    saved = rewriter.saved(params, course.vocabulary, course.sentences)
    return (yield from rewriter.finish(config, data, saved, load, summary))


def load(config: CycledConfig, saved: Saved) -> rewriter.Rewriter:
    names = {"neutralizer", "emotionalizer"} & set(saved.weights)
    params = jax.device_put({name: saved.weights[name] for name in names})
    return rewriter.decoding(
        saved, config.model, lambda words: networks_of(config.model, words), params
    )


METHOD = Method(CycledConfig, train, load, check=check, binary_only=True)
