"""Agreement between people's ratings."""

from collections.abc import Iterable, Sequence

import numpy as np


def interval_alpha(items: Iterable[Sequence[float]]) -> float | None:
    """Krippendorff's alpha over each item's ratings. None if no two can be compared."""
    paired = [np.array(ratings, float) for ratings in items if len(ratings) > 1]
    if not paired or not (every := np.concatenate(paired)).var():
        return None
    within = sum(len(own) * own.var(ddof=1) for own in paired) / len(every)
    return float(1 - within / every.var(ddof=1))
