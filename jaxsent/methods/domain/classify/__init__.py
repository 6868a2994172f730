"""A pretrained encoder, fine-tuned on the source and then co-trained on the target.

The encoder and a bag of words label the target's texts together, and the encoder learns from those
labels. Each sees what the other misses: the encoder reads grammar, and the bag soon picks up the
target's own words.
"""

import functools
import logging
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Float

from jaxsent import engine
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.transformer import reading
from jaxsent.encoders.transformer.network import classify
from jaxsent.encoders.transformer.pretrained import Pretrained, pins
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.domain.classify import analysis, hub, teaching, timing
from jaxsent.methods.domain.classify.config import ClassifyConfig
from jaxsent.methods.domain.classify.course import SAMPLE_ROWS, Course
from jaxsent.methods.domain.pools import spread

log = logging.getLogger(__name__)
_ANCHOR_ROWS = 2000


def train(config: ClassifyConfig, data: TrainingData) -> Training:
    course = Course.of(config, data)
    pools, minutes = course.pools, timing.minutes(course, data)
    log.info("On one such device, this run takes about %d minute%s.", minutes, "s" * (minutes > 1))
    weights = course.first_weights()
    weights |= (yield course.stage("source", weights)).weights
    summary = {"encoder": {"revision": course.model.revision}, "estimated_minutes": minutes}
    summary["rows_used"] = {"labelled": len(pools.train), "target": len(pools.target)}
    if not (config.classify.rounds and pools.can_adapt()):
        return Trained(hub.saved(course.model, weights), summary)

    source_only = weights
    for number in range(1, config.classify.rounds + 1):
        log.info("Labelling %s target texts.", f"{len(pools.target):,}")
        # Hosts whose arithmetic differs would otherwise train on different labels.
        guesses = np.array(engine.hosts.share(functools.partial(_guess, course, weights)))
        learned = (yield course.stage(f"adaptation_{number}", weights, guesses)).weights
        if teaching.has_rare_class(pools.labels[course.source], guesses):
            learned = _cautious(course, weights, learned, guesses)
        weights = weights | learned

    rows = spread(pools.target, SAMPLE_ROWS)
    views = (
        analysis.View(own, *(course.features(own, part, short=True) for part in (pools.dev, rows)))
        for own in (source_only, weights)
    )
    facts, sections = analysis.compare(course, data, rows, *views)
    changed = f"Adapting changed the label of {1 - facts['agreement']:.0%} of the target's texts."
    saved = hub.saved(course.model, weights)
    return Trained(saved, summary | {"adaptation": facts}, [changed], lambda test: sections)


def _guess(course: Course, weights: dict) -> list[list[float]]:
    logits, options = course.logits(weights, course.pools.target), course.config.classify
    return teaching.guess(course.pools, logits, options.word_view, options.recentre).tolist()


def _cautious(
    course: Course, before: dict, learned: dict, guesses: Float[np.ndarray, "target classes"]
) -> dict:
    """Few guesses teach a rare class, so the weights go only halfway, and the boundary is held."""
    halfway = {
        part: jax.tree.map(lambda new, old: (new + old) / 2, own, before.get(part, own))
        for part, own in learned.items()
    }
    some, head = spread(np.arange(len(guesses)), _ANCHOR_ROWS), halfway["classifier"]

    def shift() -> list[float]:
        logits = course.logits(before | halfway, course.pools.target[some])
        return teaching.anchor(logits, guesses[some]).tolist()

    bias = head["bias"] + np.array(engine.hosts.share(shift), np.float32)
    return halfway | {"classifier": head | {"bias": bias}}


class TransformerClassifier:
    def __init__(self, config: ClassifyConfig, saved: Saved) -> None:
        self._model, self._weights = (
            Pretrained(saved.files, saved.weights),
            jax.device_put(saved.weights),
        )
        self._limit = config.model.max_tokens

    def __call__(self, texts: Sequence[str]) -> tuple[Float[np.ndarray, "rows classes"], list[str]]:
        model = self._model
        pieces = model.split(texts, self._limit)
        features = reading.pooled(model.network, self._weights, pieces, np.arange(len(texts)))
        return np.asarray(classify(model.weights, features)), model.splitter.notes(pieces)


_PINS = functools.partial(pins, keys=["encoder"])
METHOD = Method(ClassifyConfig, train, TransformerClassifier, target_labels=True, pins=_PINS)
