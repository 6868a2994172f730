"""A sweep's runs as means, spreads and paired intervals, in percentage points."""

import re
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

ALL = "Mean"
Scores = dict[Any, float | None]
"""By replicate, which is a seed and a fold. A failed run has None."""


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    size: int

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "no winner"


def paired_interval(ours: Sequence[float], theirs: Sequence[float]) -> Interval:
    """Student's 95% interval for the mean of `ours - theirs`.

    It is unbounded for one difference, or for equal ones, as methods with no randomness give.
    """
    from scipy import stats

    differences = [a - b for a, b in zip(ours, theirs, strict=True)]
    mean, count, reach = statistics.fmean(differences), len(differences), float("inf")
    if max(differences) - min(differences) > 1e-9:
        reach = float(stats.t.ppf(0.975, count - 1)) * statistics.stdev(differences) / count**0.5
    return Interval(mean, mean - reach, mean + reach, count)


def lower_is_better(metric: str) -> bool:
    return metric in ("coherence", "perplexity", "unknown_rate", "copy_rate")


def is_fraction(metric: str) -> bool:
    return not metric.endswith(("bleu", "g_score", "perplexity", "coherence"))


def score_title(metric: str) -> str:
    spelled = {
        "macro_": "macro-",
        "self_": "self-",
        "g_score": "G",
        "f1": "F1",
        "bleu": "BLEU",
        "rouge_gain": "ROUGE-1 gain",
        "rouge_": "ROUGE-",
        "coherence": "coherence L",
        "_": " ",
    }
    return re.sub("|".join(spelled), lambda found: spelled[found[0]], metric)


def summarise(rows: Sequence[Mapping[str, Any]], metric: str = "accuracy") -> dict[str, Any]:
    """Plain data for the tables, from the rows of `results.csv`, as values or as text."""
    ended = [row for row in rows if row["status"] == "finished"]
    split = "test" if all(row["test_rows"] for row in ended) else "dev"
    pairs, variants = (list(dict.fromkeys(row[key] for row in rows)) for key in ("pair", "variant"))
    scores: defaultdict[tuple[str, str], Scores] = defaultdict(dict)
    folds = {row["data.fold"] for row in rows} - {None, ""}
    for row in rows:
        replicate = row["seed"], row["data.fold"] if len(folds) > 1 else None
        if row["status"] != "finished":
            scores[row["variant"], row["pair"]][replicate] = None
        elif (score := row[f"{split}_{metric}"]) not in (None, ""):
            scores[row["variant"], row["pair"]][replicate] = float(score) * (
                100 if is_fraction(metric) else 1
            )
    if len(pairs) > 1:
        for variant in variants:
            scores[variant, ALL] = _over_pairs([scores[variant, pair] for pair in pairs])
    shown = [*pairs, ALL] if len(pairs) > 1 else pairs
    references = {row["variant"]: row["compared_with"] for row in rows if row["compared_with"]}

    def facts(key: str) -> list[Any]:
        return list(dict.fromkeys(row[key] for row in ended if row[key]))

    return {
        "metric": f"{split} {score_title(metric)}",
        "fraction": is_fraction(metric),
        "pairs": shown,
        "cells": {v: {pair: _cell(scores[v, pair], metric) for pair in shown} for v in variants},
        "comparisons": [
            {"variant": variant, "reference": reference, **entry}
            for variant, reference in references.items()
            for entry in _compare(scores, variant, reference, pairs, lower_is_better(metric))
        ],
        "seeds": len({row["seed"] for row in rows}),
        "folds": len(folds),
        "rows": sorted(map(int, facts(f"{split}_rows"))),
        **{key: facts(key) for key in ("protocol", "vectors", "device")},
    }


def _over_pairs(by_pair: list[Scores]) -> Scores:
    """Each replicate's mean. Leaving out a failed pair would shift it, so it fails too."""
    means: Scores = {}
    for replicate in (key for key in by_pair[0] if all(key in scores for scores in by_pair)):
        values: list[Any] = [scores[replicate] for scores in by_pair]
        means[replicate] = None if None in values else statistics.fmean(values)
    return means


def _cell(scores: Scores, metric: str) -> dict[str, Any]:
    values = [value for value in scores.values() if value is not None]
    return {
        "mean": statistics.fmean(values) if values else None,
        "spread": statistics.stdev(values) if len(values) > 1 else None,
        "digits": 2 if metric == "coherence" else 1,
        "runs": len(scores),
        "failed": len(scores) - len(values),
    }


def _compare(
    scores: Mapping[tuple[str, str], Scores],
    variant: str,
    reference: str,
    pairs: list[str],
    lower: bool,
) -> list[dict[str, Any]]:
    """Intervals over the replicates that both sides finished or, with just one, over the pairs."""

    def matched(pair: str) -> list[tuple[float, float]]:
        theirs = scores[reference, pair]
        both: list[Any] = [(own, theirs.get(key)) for key, own in scores[variant, pair].items()]
        return [(a, b) for a, b in both if None not in (a, b)]

    if len(pairs) > 1 and all(len(scores[variant, pair]) <= 1 for pair in pairs):
        samples = {ALL: [one for pair in pairs for one in matched(pair)]}
        unit = "pairs"
    else:
        samples = {pair: matched(pair) for pair in [*pairs, *[ALL] * (len(pairs) > 1)]}
        unit = "replicates"
    entries = []
    for pair, sample in samples.items():
        if sample:
            interval = paired_interval(*zip(*sample, strict=True))
            judged = (
                interval._replace(low=-interval.high, high=-interval.low) if lower else interval
            )
            entries.append(
                {"pair": pair, "unit": unit, "verdict": judged.verdict, **interval._asdict()}
            )
    return entries
