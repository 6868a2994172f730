"""Did adapting help? What can be said without the target's labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.transformer.network import classify
from jaxsent.methods.domain.classify.course import Course
from jaxsent.methods.domain.shares import compared_shares
from jaxsent.metrics import calibration
from jaxsent.report import sections

_WORTH_LABELLING, _FOLDS = 20, 4


@dataclass(frozen=True)
class View:
    """What one model makes of the dev rows and of a sample of the target."""

    weights: Any
    dev: Float[np.ndarray, "dev dim"]
    target: Float[np.ndarray, "rows dim"]

    def probabilities(self, features: np.ndarray) -> Float[np.ndarray, "rows classes"]:
        return calibration.probabilities(np.asarray(classify(self.weights, features)), 1)


def domain_distance(
    source: Float[np.ndarray, "source dim"], target: Float[np.ndarray, "target dim"]
) -> float | None:
    """The proxy A-distance, 2 (1 - 2 error), of a linear model that tells the domains apart."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import cross_val_score

    if min(len(source), len(target)) < _FOLDS:
        return None
    x, domain = np.vstack([source, target]), np.repeat([0, 1], [len(source), len(target)])
    model = RidgeClassifier(max(x.var(axis=0).sum() / 10, 1e-6), class_weight="balanced")
    right = cross_val_score(model, x.astype(float), domain, cv=_FOLDS, scoring="balanced_accuracy")
    return max(4 * float(right.mean()) - 2, 0)


def compare(
    course: Course, data: TrainingData, rows: Int[np.ndarray, " rows"], before: View, after: View
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Facts for the metrics, and the report's sections. The views are of these target `rows`."""
    names, pools = [str(label) for label in data.classes], course.pools
    views = {"source_only": before, "adapted": after}
    old, new = (view.probabilities(view.target) for view in views.values())
    facts: dict[str, Any] = {"agreement": float(np.mean(old.argmax(1) == new.argmax(1)))}
    for (name, view), own in zip(views.items(), (old, new), strict=True):
        right = view.probabilities(view.dev).argmax(axis=1) == pools.labels[pools.dev]
        facts[name] = {
            "domain_distance": domain_distance(view.dev, view.target),
            "dev_accuracy": float(right.mean()),
            "confidence": float(own.max(axis=1).mean()),
        }
    titles = {
        "domain_distance": "Distance between the domains, from 0 to 2",
        "dev_accuracy": "Accuracy on the source's dev rows",
        "confidence": "Mean confidence on the target",
    }
    lines = [
        [title, *("" if facts[v][key] is None else f"{facts[v][key]:.2f}" for v in views)]
        for key, title in titles.items()
    ]
    caption = (
        f"The two models agree on {facts['agreement']:.0%} of {len(rows):,} target texts, so "
        f"adapting changed accuracy by at most {100 * (1 - facts['agreement']):.0f} points there. "
        "Only labels can say which way. A fall in dev accuracy is a bad sign."
    )
    # Where the models differ, a label decides between them. After those come the least certain.
    doubt = (old.argmax(1) != new.argmax(1)) + 1 - ((old + new) / 2).max(axis=1)
    asked = [
        [pools.texts[rows[n]], *(f"{names[p[n].argmax()]} ({p[n].max():.2f})" for p in (old, new))]
        for n in np.argsort(-doubt, kind="stable")[:_WORTH_LABELLING]
    ]
    advice = (
        "Label these, see which model is right more often, and give them as data.target_labelled."
    )
    header = ["Source-only", "Adapted"]
    return facts, [
        sections.table("Did adapting help?", caption, ["", *header], lines),
        compared_shares(data, "Source-only model", old.argmax(axis=1), new.argmax(axis=1)),
        sections.table("Rows most worth labelling", advice, ["Text", *header], asked),
    ]
