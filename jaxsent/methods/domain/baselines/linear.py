"""Logistic regression on bag features: the TF-IDF, SFA and mSDA baselines. It has no stages."""

import functools
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxsent.config import Config
from jaxsent.data.dataset import TrainingData
from jaxsent.methods.base import Classifier, Method, Saved, Trained
from jaxsent.methods.domain.baselines.features import Features, FeaturesConfig, fit
from jaxsent.methods.domain.pools import Pools
from jaxsent.methods.domain.shares import class_shares
from jaxsent.metrics.classification import accuracy_and_loss


@dataclass(frozen=True)
class LinearConfig(Config):
    features: FeaturesConfig = field(default_factory=FeaturesConfig)


def _logits(network: dict[str, np.ndarray], x: Any) -> np.ndarray:
    logits = x @ network["kernel"] + network["bias"]
    # scikit-learn gives two classes one column.
    return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits


def train(config: LinearConfig, data: TrainingData) -> Trained:
    """Weaken the penalty threefold at a time, until the dev loss stops falling."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    pools = Pools.of(data)
    features, counts = fit(pools, config.features)
    x, dev = features(counts[pools.train]), features(counts[pools.dev])
    sample = x[:: max(x.shape[0] // 500, 1)]
    # The penalties to try go by the features' mean squared length.
    values = sample if isinstance(x, np.ndarray) else sample.data
    scale = max(float((values**2).sum()), 1)
    model = LogisticRegression(warm_start=True, max_iter=100)
    best: Any = None
    for strength in sample.shape[0] / scale * 3.0 ** np.arange(6):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=strength).fit(x, data.train.labels)
        network = {"kernel": model.coef_.T.copy(), "bias": model.intercept_.copy()}
        loss = accuracy_and_loss(_logits(network, dev), data.dev.labels)["loss"]
        if best and loss >= best[0]:
            break
        best = loss, float(strength), network

    def logits(rows: np.ndarray) -> np.ndarray:
        return _logits(best[2], features(counts[rows]))

    return Trained(
        features.saved(best[2]),
        summary={"features": config.features.kind, "terms": len(features.terms), "C": best[1]},
        sections=lambda test: class_shares(data, pools, logits),
    )


def load(config: LinearConfig, saved: Saved) -> Classifier:
    logits = functools.partial(_logits, saved.weights["network"])
    return functools.partial(Features.load(saved).classify, logits=logits)


METHOD = Method(LinearConfig, train, load, seeded=False)
