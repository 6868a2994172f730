"""The share of each class that a model predicts on the target, beside a source-only model's.

Adaptation can pull the target's predictions toward the source's class shares. This shows whether
it has, and needs no target labels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.bag import bags
from jaxsent.methods.domain.pools import Pools, spread
from jaxsent.report import sections

Logits = Callable[[np.ndarray], np.ndarray]
"""From rows of the pools' corpus to a model's logits."""
_MAX_ROWS = 4000


def _word_model(pools: Pools) -> Logits:
    """A source-only model that takes a moment to fit, for methods that have none of their own."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression

    counts, train = bags(pools.corpus, pairs=False).counts, spread(pools.train, 5 * _MAX_ROWS)
    features = TfidfTransformer(sublinear_tf=True).fit(counts[train]).transform(counts)
    model = LogisticRegression(C=4, max_iter=300).fit(features[train], pools.labels[train])
    # A rare class can be missing from a sample of the rows.
    columns = np.eye(pools.labels.max() + 1)[model.classes_]
    return lambda rows: model.predict_proba(features[rows]) @ columns


def class_shares(
    data: TrainingData, pools: Pools, adapted: Logits, source_only: Logits | None = None
) -> list[dict[str, Any]]:
    """The report's section, or none if there is no target."""
    if not len(pools.target):
        return []
    rows = spread(pools.target, _MAX_ROWS)
    reference = "Source-only model" if source_only else "Source-only TF-IDF model"
    before = (source_only or _word_model(pools))(rows).argmax(axis=1)
    return [compared_shares(data, reference, before, adapted(rows).argmax(axis=1))]


def compared_shares(
    data: TrainingData,
    reference: str,
    before: Int[np.ndarray, " rows"],
    after: Int[np.ndarray, " rows"],
) -> dict[str, Any]:
    """`before` holds the predictions of the model named `reference`."""
    labels = {
        f"Training labels of {data.source}": data.train.labels,
        f"{reference} on {data.target}": before,
        f"This model on {data.target}": after,
    }
    names = [str(label) for label in data.classes]
    entries = []
    for title, own in labels.items():
        shares = np.bincount(own, minlength=len(names)) / len(own)
        entries.append(sections.Shares(title, dict(zip(names, shares.tolist(), strict=True))))
    caption = (
        "Predictions on the unlabelled target texts. If this model's shares lie much nearer to the "
        "training labels' than the source-only model's do, check a sample of its answers."
    )
    return sections.shares("Class shares", caption, entries)
