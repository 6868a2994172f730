"""Temperature scaling, and how far a classifier's confidence is from its accuracy."""

import numpy as np
from jaxtyping import Float, Int

from jaxsent.metrics.classification import log_probabilities

_BINS, _TEMPERATURES = 10, (0.05, 50.0)


def probabilities(
    logits: Float[np.ndarray, "rows classes"], temperature: float
) -> Float[np.ndarray, "rows classes"]:
    return np.exp(log_probabilities(logits.astype(np.float64) / temperature))


def fit(logits: Float[np.ndarray, "rows classes"], labels: Int[np.ndarray, " rows"]) -> float:
    """The divisor of the logits that gives the labels most likelihood.

    The labels are smoothed by Laplace's rule, or a dev set with no error would ask for certainty.
    """
    from scipy import optimize

    rows, classes = logits.shape
    wanted = (rows * np.eye(classes)[labels] + 1) / (rows + classes)

    def loss(log_temperature: float) -> float:
        return -float((wanted * log_probabilities(logits / np.exp(log_temperature))).sum())

    best = optimize.minimize_scalar(loss, bounds=tuple(np.log(_TEMPERATURES)), method="bounded")
    return float(f"{np.exp(best.x):.3g}")


def error(shares: Float[np.ndarray, "rows classes"], labels: Int[np.ndarray, " rows"]) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, in even bins."""
    confidence, right = shares.max(axis=1), shares.argmax(axis=1) == labels
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(labels))


def scores(
    logits: Float[np.ndarray, "rows classes"], labels: Int[np.ndarray, " rows"], temperature: float
) -> dict[str, float]:
    return {
        "temperature": temperature,
        "error_before": error(probabilities(logits, 1), labels),
        "error_after": error(probabilities(logits, temperature), labels),
    }
