"""Scores of a classifier, as fractions."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int


def log_probabilities(
    logits: Float[np.ndarray, "rows classes"],
) -> Float[np.ndarray, "rows classes"]:
    logits = logits.astype(np.float64)
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of the share `count / total`."""
    z = statistics.NormalDist().inv_cdf(0.975)
    middle, reach = count + z**2 / 2, z * (count * (total - count) / total + z**2 / 4) ** 0.5
    return max(middle - reach, 0) / (total + z**2), min((middle + reach) / (total + z**2), 1)


def accuracy_and_loss(
    logits: Float[np.ndarray, "rows classes"], labels: Int[np.ndarray, " rows"]
) -> dict[str, float]:
    return {
        "accuracy": float((logits.argmax(axis=1) == labels).mean()),
        "loss": float(-log_probabilities(logits)[np.arange(len(labels)), labels].mean()),
    }


def scores(
    predicted: Int[np.ndarray, " rows"], labels: Int[np.ndarray, " rows"], names: Sequence[str]
) -> dict[str, Any]:
    """Accuracy and F1, beside those of always answering the commonest label of these rows.

    Macro-F1 averages over the classes that occur among the labels or the predictions.
    """
    from sklearn import metrics

    def headline(answers: np.ndarray) -> dict[str, float]:
        macro_f1 = metrics.f1_score(labels, answers, average="macro", zero_division=0)
        return {"accuracy": float((answers == labels).mean()), "macro_f1": float(macro_f1)}

    classes, majority = np.arange(len(names)), int(np.bincount(labels).argmax())
    columns = metrics.precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=0
    )
    return headline(predicted) | {
        "rows": len(labels),
        "majority_baseline": {"label": names[majority], **headline(np.full_like(labels, majority))},
        "classes": {
            name: {"precision": float(p), "recall": float(r), "f1": float(f1), "rows": int(rows)}
            for name, p, r, f1, rows in zip(names, *columns, strict=True)
        },
        "confusion": np.bincount(labels * len(names) + predicted, minlength=len(names) ** 2)
        .reshape(len(names), -1)
        .tolist(),
    }
