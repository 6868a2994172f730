"""Guessing the target's labels, with no assumption about how common each class is there."""

import warnings

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from scipy.stats import gaussian_kde

from jaxsent.encoders.bag import bags
from jaxsent.methods.domain.pools import Pools

Logits = Float[np.ndarray, "rows classes"]
# Fewer rows show neither a valley nor what a word means.
_LEAST_ROWS, _FOLDS, _SHARPNESS = 100, 10, 2.0
_VALLEY = 0.9
"""The most that its floor may be, over the lower hump's height."""
_RARE = 0.8
"""A class is rare in the target below this much of its share in the source."""


def guess(pools: Pools, logits: Logits, word_view: float, recentre: bool = True) -> Logits:
    """Probabilities for the target's rows, from the encoder's `logits` on them."""
    logits = logits - logits.mean(axis=1, keepdims=True, dtype=float)
    if len(logits) >= _LEAST_ROWS:
        settle = recentred if recentre and has_valley(logits) else np.asarray
        logits = settle(logits)
        if word_view:
            logits = settle(_with_words(pools, logits, word_view))
    return softmax(_SHARPNESS * logits, axis=1)


def _humps(logits: Logits) -> tuple[float, float, float] | None:
    """Of the margins between two classes: a hump on each side of zero, then the boundary.

    A mixture of two Gaussians finds them, whatever their sizes.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    margin = logits[:, 1:] - logits[:, :1]
    if logits.shape[1] != 2 or not margin.min() < 0 < margin.max():
        return None
    first = [[margin[margin < 0].mean()], [margin[margin > 0].mean()]]
    options = {"covariance_type": "tied", "max_iter": 1000, "tol": 1e-8, "random_state": 0}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture = GaussianMixture(2, means_init=first, **options).fit(margin)
    low, high = mixture.means_[:, 0]
    if not low < 0 < high:
        return None
    odds = np.log(mixture.weights_[1] / mixture.weights_[0])
    boundary = (low + high) / 2 - mixture.covariances_[0, 0] * odds / (high - low)
    return low, high, np.clip(boundary, low, high)


def has_valley(logits: Logits) -> bool:
    """A mixture also splits one hump from its own tail, which would even out a skewed target."""
    if not (humps := _humps(logits)):
        return False
    *peaks, floor = gaussian_kde(logits[:, 1] - logits[:, 0])(humps)
    return bool(floor < _VALLEY * min(peaks))


def recentred(logits: Logits) -> Logits:
    """A new domain often shifts all margins one way. This moves the boundary after them."""
    return logits + humps[2] * np.array([0.5, -0.5]) if (humps := _humps(logits)) else logits


def _with_words(pools: Pools, logits: Logits, say: float) -> Logits:
    """A bag of words learns the other rows' guesses, and counts as far as it can explain them."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import KFold, cross_val_predict

    present = bags(pools.corpus).counts[pools.target].sign()
    present, wanted = present[:, present.sum(axis=0) >= 3], softmax(logits, axis=1)
    if not (present.shape[1] and wanted.std(axis=0).any()):
        return logits
    words, folds = (
        TfidfTransformer().fit_transform(present),
        KFold(_FOLDS, shuffle=True, random_state=0),
    )
    found = cross_val_predict(Ridge(0.5, tol=1e-6), words.astype(float), wanted, cv=folds)
    share = say * max(1 - ((found - wanted) ** 2).mean() / wanted.var(axis=0).mean(), 0)
    found -= found.mean(axis=0)
    centre = logits.mean(axis=0)
    found = centre + found * (logits - centre).std() / max(found.std(), 1e-12)
    return (1 - share) * logits + share * found


def _shares(labels: Int[np.ndarray, " rows"], classes: int) -> Float[np.ndarray, " classes"]:
    return np.bincount(labels, minlength=classes) / len(labels)


def has_rare_class(source: Int[np.ndarray, " source"], guesses: Logits) -> bool:
    before, after = (_shares(own, guesses.shape[1]) for own in (source, guesses.argmax(axis=1)))
    return len(guesses) >= _LEAST_ROWS and bool((after < _RARE * before).any())


def anchor(logits: Logits, guesses: Logits) -> Float[np.ndarray, " classes"]:
    """The least bias with which `logits` give each class about as many rows as `guesses` do.

    Next to a large class, nothing holds a boundary in place while the model trains on its own
    guesses. It drifts either way, which can cost a rare class much of its recall.
    """
    wanted, hardness, ridge = _shares(guesses.argmax(axis=1), guesses.shape[1]), 10, 1e-3

    def cost(bias: np.ndarray) -> tuple[float, np.ndarray]:
        """It is convex, and its slope is the surplus of each class."""
        hard = hardness * (logits.astype(float) + bias)
        value = logsumexp(hard, axis=1).mean() / hardness + bias @ (ridge / 2 * bias - wanted)
        return value, softmax(hard, axis=1).mean(axis=0) - wanted + ridge * bias

    return minimize(cost, 0 * wanted, jac=True).x
