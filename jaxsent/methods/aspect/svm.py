"""The linear baseline for slots 1 and 3, with TextGrocery's recipe.

Features are the words and word pairs that occur, scaled to unit length with no IDF, and the
classifier is Crammer and Singer's. Polarity has one more feature, which names the aspect.
"""

import itertools
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from jaxsent.config import AspectDataConfig, Config, setting
from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.scheme import Scheme
from jaxsent.data.text import split
from jaxsent.encoders.tokens import reading_notes
from jaxsent.methods.aspect import scoring
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import Detection, Lessons, Query, Verdict
from jaxsent.methods.base import Method, Saved, Trained

_FILE, _LIMIT = "features.json", 10_000
# Margins of about ±1 become confident probabilities, though not calibrated ones.
_SHARPNESS = 3.0
# With this many categories a text, their rows would cancel out, so each gets an SVM of its own.
_CROWDED = 2


@dataclass(frozen=True)
class SvmOptions:
    cost: float = setting(1.0, "The cost of an error, known as C.", least=1e-6)


@dataclass(frozen=True)
class SvmConfig(Config):
    data: AspectDataConfig = field(default_factory=AspectDataConfig)
    svm: SvmOptions = field(default_factory=SvmOptions)


def _grams(texts: Sequence[str]) -> list[list[str]]:
    corpus = split(texts)
    words = [corpus.words[token] for token in corpus.tokens.tolist()]
    pieces = (words[start:stop] for start, stop in itertools.pairwise(corpus.text_starts))
    return [own + [f"{a} {b}" for a, b in itertools.pairwise(own)] for own in pieces]


def _with_aspects(texts: Sequence[str], queries: Sequence[Query]) -> list[list[str]]:
    grams = _grams(texts)
    return [
        [*grams[text], f"#{category or (span and texts[text][slice(*span)].casefold())}"]
        for text, span, category in queries
    ]


def _vectorizer(features: list[str] | None = None) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=list, binary=True, use_idf=False, vocabulary=features)


def _fit(x: Any, labels: np.ndarray, classes: int, cost: float) -> dict[str, np.ndarray]:
    """A class with no rows gets a margin that never wins."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    kernel, bias = np.zeros((x.shape[1], classes), np.float32), np.full(classes, -5, np.float32)
    if len(present := np.unique(labels)) == 1:
        bias[present] = 1
        return {"kernel": kernel, "bias": bias}
    model = LinearSVC(C=cost, multi_class="crammer_singer", fit_intercept=False, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        weights = model.fit(x, labels).coef_
    # scikit-learn gives two classes one row, their difference.
    kernel[:, present] = (np.r_[-weights, weights] / 2 if len(present) == 2 else weights).T
    bias[present] = 0
    return {"kernel": kernel, "bias": bias}


class SvmReader:
    limit, finds_terms = _LIMIT, False

    def __init__(self, weights: dict[str, Any], features: list[str]) -> None:
        self._weights, self._known = weights, set(features)
        self._vectorizer = _vectorizer(features).fit([features[:1]])
        self.finds_categories = "categories" in weights

    def _logits(self, head: str, rows: list[list[str]]) -> np.ndarray:
        own = self._weights[head]
        return _SHARPNESS * (self._vectorizer.transform(rows) @ own["kernel"] + own["bias"])

    def _notes(self, texts: Sequence[str]) -> list[str]:
        corpus = split(texts)
        return reading_notes(corpus, corpus.among(self._known), np.zeros(len(texts), bool))

    def judge(self, texts: Sequence[str], queries: Sequence[Query]) -> list[Verdict]:
        logits, notes = self._logits("polarity", _with_aspects(texts, queries)), self._notes(texts)
        return [Verdict(own, notes[query.text]) for own, query in zip(logits, queries, strict=True)]

    def detect(self, texts: Sequence[str]) -> Iterator[Detection]:
        return map(
            Detection, expit(self._logits("categories", _grams(texts)) - 1), self._notes(texts)
        )


def train(config: SvmConfig, data: AspectData) -> Trained:
    """Each opinion is a training row, for its category and for its polarity."""
    scheme, vectorizer, cost = data.scheme, _vectorizer(), config.svm.cost
    lessons = Lessons.of(data.train, scheme, _LIMIT)
    x, labelled = vectorizer.fit_transform(_with_aspects(*lessons[:2])), lessons.labels >= 0
    weights = {"polarity": _fit(x[labelled], lessons.labels[labelled], len(scheme.classes), cost)}
    if named := [query for query in lessons.queries if query.category]:
        texts, numbers = np.array([(query.text, query.category - 1) for query in named]).T
        x, count = vectorizer.transform(_grams(lessons.texts)), len(scheme.categories)
        has = np.zeros((len(lessons.texts), count), int)
        has[texts, numbers] = 1
        if has.sum() < _CROWDED * has.any(axis=1).sum():
            weights["categories"] = _fit(x[texts], numbers, count, cost)
        else:
            each = [_fit(x, column, 2, cost) for column in has.T]
            weights["categories"] = {
                key: np.stack([own[key] @ np.array([-1, 1], np.float32) for own in each], axis=-1)
                for key in each[0]
            }
    features = vectorizer.get_feature_names_out().tolist()
    saved, summary = (
        Saved(weights, {_FILE: json.dumps(features).encode()}),
        {"features": len(features)},
    )
    return scoring.trained(SvmReader(weights, features), data, saved, summary, context=False)


def load(config: SvmConfig, saved: Saved) -> Analyst:
    def reader(scheme: Scheme) -> SvmReader:
        return SvmReader(saved.weights, json.loads(saved.files[_FILE]))

    return Analyst.load(saved.files, reader)


METHOD = Method(SvmConfig, train, load, seeded=False)
