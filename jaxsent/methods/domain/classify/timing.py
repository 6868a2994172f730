"""How long a run will take, from the tokens that it will read and this device's measured rate."""

import math
import time

import numpy as np

from jaxsent.data.dataset import TrainingData
from jaxsent.methods.domain.classify.course import SAMPLE_ROWS, Course, mean_length

_TIMED_TOKENS = 3000
# A backward pass costs twice a forward one. The rest is padding, dropout and the update.
_BACKWARD, _OVERHEAD, _COMPILE_SECONDS = 2, 1.15, 20


def minutes(course: Course, data: TrainingData) -> int:
    """For one device. It takes a few seconds to find out."""
    options, pools, short = course.config.classify, course.pools, course.short.lengths
    rows = np.resize(pools.train, math.ceil(_TIMED_TOKENS / short[pools.train].mean()))
    for _ in range(2):  # The first compiles.
        started = time.perf_counter()
        course.features(course.model.weights, rows, short=True)
    rate = short[rows].sum() / (time.perf_counter() - started)

    def whole(texts: list[str]) -> float:
        return len(texts) * mean_length(course.model, texts, course.config.model.max_tokens)

    pool = course.pieces.lengths[pools.target].sum()
    rounds = options.rounds * (len(pools.target) > 0)
    trained = 1 - course.config.train.frozen(course.model) / len(course.model.architecture.reach)
    passes = {False: 1, True: rounds * (1 + bool(options.pivots or options.masked_lm))}
    read = whole(data.dev.texts) + whole(data.test_texts) + rounds * pool
    read += SAMPLE_ROWS * short.mean() * (2 + rounds + 3 * bool(rounds))
    for adapt, count in passes.items():
        batch = course.config.train.batch_size * short[course.rows(adapt)].mean()
        read += count * course.schedule(adapt).steps * batch * (1 + _BACKWARD * trained) * _OVERHEAD
    return math.ceil((read / rate + _COMPILE_SECONDS * (1 + rounds)) / 60)
