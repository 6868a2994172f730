"""Rewrite the docs' tables from `benchmarks/results/`: `python -m benchmarks.tables`.

A page marks a table with `<!-- results: FILE -->` and `<!-- end -->`. FILE is a sweep's
`results.csv` under another name, or a benchmark's JSON. `FILE A,B` shows those scores.
"""

import csv
import json
import re
from pathlib import Path
from typing import Any

from benchmarks import speed_tables
from jaxsent.metrics import comparison
from jaxsent.report import sweep_tables

RESULTS = Path(__file__).with_name("results")
PAGES = sorted((RESULTS.parents[1] / "docs").glob("*.md"))
_MARKED = re.compile(r"(<!-- results: (\S+)(?: ([\w,]+))? -->\n).*?(<!-- end -->)", re.DOTALL)


def _rewriting(rows: list[dict[str, Any]]) -> str:
    """Accuracy and G under each judge, then the scores that need none, then DistilBERT's errors."""
    shares, others = (
        ("copy_rate", "removal_rate"),
        ("self_bleu", "first_reference_bleu", "all_references_bleu", "perplexity"),
    )
    kinds = list(dict.fromkeys(kind for row in rows for kind in row["distilbert"]["errors"]))
    titles = [comparison.score_title(name) for name in (*others, *shares)]
    scores = [["", "DistilBERT accuracy", "its G", "TextCNN accuracy", "its G", *titles]]
    errors = [["Errors in 1,000", *kinds]]
    for row in rows:
        own = row["distilbert"]
        values = [
            v
            for judge in (own, row["text_cnn"])
            for v in (100 * judge["accuracy"], judge["g_score"])
        ]
        values += [*map(own.get, others), *(100 * own[name] for name in shares)]
        scores.append([row["system"], *("" if v is None else f"{v:.1f}" for v in values)])
        errors.append([row["system"], *(str(own["errors"].get(kind, 0)) for kind in kinds)])
    return "\n\n".join(map(sweep_tables.markdown_grid, (scores, errors))) + "\n"


def _named(sets: list[dict[str, Any]]) -> str:
    rows = [["Data", "System", "Mention F1", "F1 with polarity"]]
    rows += [
        [own["data"], name, *(f"{100 * value:.1f}" for value in scores.values())]
        for own in sets
        for name, scores in own["systems"].items()
    ]
    return sweep_tables.markdown_grid(rows) + "\n"


_MAKERS: dict[str, Any] = {
    "cases": speed_tables.throughput,
    "commands": speed_tables.commands,
    "corpora": speed_tables.streaming,
    "estimates": speed_tables.scaling,
    "extraction": speed_tables.extraction,
    "files": speed_tables.prediction,
    "named": _named,
    "systems": _rewriting,
}
"""By the key under which a benchmark writes its results."""


def _table(path: Path, metrics: str | None) -> str:
    if path.suffix == ".json":
        found = json.loads(path.read_bytes())
        return next(make(found[key]) for key, make in _MAKERS.items() if key in found)
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    names = (metrics or "accuracy").split(",")
    return sweep_tables.markdown(*(comparison.summarise(rows, name) for name in names))


def rewritten(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return _MARKED.sub(
        lambda found: f"{found[1]}{_table(RESULTS / found[2], found[3])}{found[4]}", text
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rewritten(page), encoding="utf-8")
    for path in RESULTS.glob("throughput_*.json"):
        picture = speed_tables.plot(json.loads(path.read_bytes())["cases"])
        PAGES[0].with_name(f"{path.stem}.svg").write_bytes(picture)
