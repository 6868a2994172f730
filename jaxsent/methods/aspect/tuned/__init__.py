"""The whole SemEval job on a pretrained encoder. A sentence is encoded once for all its aspects."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from jaxsent import engine
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.passages import cut
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.batching import Rows
from jaxsent.encoders.transformer import pretrained
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.methods import tuning
from jaxsent.methods.aspect import absa, scoring
from jaxsent.methods.aspect.absa.network import Absa, Batch
from jaxsent.methods.aspect.absa.reader import AbsaReader, Sentences
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.matching import Matcher
from jaxsent.methods.aspect.reader import Lessons
from jaxsent.methods.aspect.tuned.config import AspectsConfig
from jaxsent.methods.aspect.tuned.objective import Analysing, Gathering
from jaxsent.methods.aspect.tuned.reader import Encoding, Texts
from jaxsent.methods.base import Method, Saved, Training
from jaxsent.methods.domain.pools import spread
from jaxsent.nn.updates import Weights

_TARGET_SHARE = 0.5
"""The most unlabelled passages, for each labelled one."""


def _heads(scheme: Scheme) -> Absa:
    return absa.heads(Gathering(), scheme).clone(normalised=True)


def _target(config: AspectsConfig, data: AspectData, count: int) -> list[str]:
    limit, by_sentence = config.model.max_length, data.scheme.by_sentence
    some = (data.unlabelled[row] for row in spread(np.arange(len(data.unlabelled)), count))
    passages = [text[a:b] for text in some for a, b in cut(text, [], limit, by_sentence)]
    return [passages[row] for row in spread(np.arange(len(passages)), count)]


def stage(config: AspectsConfig, data: AspectData, model: Pretrained) -> engine.Stage:
    lessons = Lessons.of(data.train, data.scheme, config.model.max_length)
    count, rng = len(lessons.texts), np.random.default_rng(config.seed)
    texts, queries, labels = lessons.with_joined(int(config.aspects.joined * count), rng)
    target = _target(config, data, max(int(_TARGET_SHARE * count), 1))
    sentences = Sentences(functools.partial(Texts, model), texts + target, queries, labels)
    options = dataclasses.asdict(config.aspects)
    settings = {name: options[name] for name in ("head_dropout", "word_dropout")}
    settings |= {n: options[n] for n in ("reversal", "masked_lm") if target and options[n]}

    def collate(rows: Rows) -> Batch:
        batch = sentences.collate(rows)
        text = batch.text._replace(source=batch.text.source._replace(identity=rows.slot))
        return batch._replace(text=text, real=rows.real & (rows.index < len(texts)))

    def score(weights: Any) -> dict[str, float]:
        reader = _reader(config, Saved(weights, model.files), data.scheme)
        return absa.dev_scores(Analyst(reader, data.scheme), data)

    heads = _heads(data.scheme)
    objective = Analysing(tuning.network(config, model), heads, model.splitter.mask or 0)
    weights = model.without("classifier")
    given = objective, model, weights, sentences.tokens.words.pieces.lengths, collate, score
    idle = ["pooler"] + ["word_head"] * ("masked_lm" not in settings)
    return tuning.stage("opinions", config.train, *given, settings, idle, count + len(target))


def train(config: AspectsConfig, data: AspectData) -> Training:
    (model := pretrained.load(config.model.encoder)).check_mask(config.model.encoder)
    matcher = Matcher.fetch(config.model.matcher) if config.model.matcher else Saved({})
    weights = model.without("classifier") | (yield stage(config, data, model)).weights
    del weights["word_head"]
    saved = Saved(weights | matcher.weights, model.files | matcher.files)
    summary = {"encoder": {"revision": model.revision}}
    return scoring.trained(_reader(config, saved, data.scheme), data, saved, summary)


def _reader(config: AspectsConfig, saved: Saved, scheme: Scheme) -> AbsaReader:
    weights = {part: own for part, own in saved.weights.items() if part != Matcher.PART}
    heads = Weights(jax.device_put(weights[tuning.HEADS]["opinions"]), None)
    encoding = Encoding(Pretrained(saved.files, weights), weights)
    return AbsaReader(_heads(scheme), heads, encoding, config.model.max_length)


def load(config: AspectsConfig, saved: Saved) -> Analyst:
    analyst = Analyst.load(saved.files, functools.partial(_reader, config, saved))
    return dataclasses.replace(analyst, matcher=Matcher(saved) if config.model.matcher else None)


_PINS = functools.partial(pretrained.pins, keys=["encoder", "matcher"])
METHOD = Method(AspectsConfig, train, load, pins=_PINS)
