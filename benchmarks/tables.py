"""Rewrite the docs' tables from `benchmarks/results/`: `python -m benchmarks.tables`.

A page marks a table with `<!-- results: FILE -->` and `<!-- end -->`. FILE is a sweep's
`results.csv` under another name, or a benchmark's JSON. `FILE A,B` shows those scores.
"""

import csv
import json
import re
from pathlib import Path
from typing import Any

from benchmarks.cases import PEERS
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


def _throughput(cases: list[dict[str, Any]]) -> str:
    lines = ["| Case | Side | ms a step | jaxsent's ratio | Compiling, s | Peak MiB |"]
    lines.append("|---|---|---|---|---|---|")
    for case in cases:
        for side, own in case["sides"].items():
            ratio = f"{case['ratios'][side]:.1f}×" if side in PEERS else ""
            ratio = f"**{ratio}**" if case["ratios"].get(side) == case["ratio"] else ratio
            name, side = ("", f"PyTorch, {side}") if side in PEERS else (f"`{case['case']}`", side)
            lines.append(
                f"| {name} | {side} | {1000 / own['steps_per_second']:,.0f} | {ratio} "
                f"| {own['compile_seconds']:.0f} | {own['peak_host_mib']:,.0f} |"
            )
    return "\n".join(lines) + "\n"


def _scaling(steps: dict[str, dict[str, float]]) -> str:
    rows = [["Step", "GFLOP a chip", "MB exchanged a chip", "Share of time spent computing"]]
    for name, own in steps.items():
        sizes = f"{own['flops'] / 1e9:,.1f}", f"{own['collective_bytes'] / 1e6:,.0f}"
        rows.append([f"`{name}`", *sizes, f"{own['efficiency']:.0%}"])
    return sweep_tables.markdown_grid(rows) + "\n"


def _streaming(corpora: list[dict[str, float]]) -> str:
    rows = [["Rows streamed", "Peak MiB", "Time that the device waits"]]
    rows += [
        [f"{own['streamed_rows']:,}", f"{own['peak_mib']:,.0f}", f"{own['waiting_share']:.1%}"]
        for own in corpora
    ]
    return sweep_tables.markdown_grid(rows) + "\n"


def _prediction(files: list[dict[str, Any]]) -> str:
    names = "rows", "seconds", "rows_a_second", "peak_mib", "compilations"
    rows = [["Format", "Rows", "Seconds", "Rows a second", "Peak MiB", "Compilations"]]
    rows += [[own["format"], *(f"{own[name]:,.0f}" for name in names)] for own in files]
    return sweep_tables.markdown_grid(rows) + "\n"


def _table(path: Path, metrics: str | None) -> str:
    if path.suffix == ".json":
        found = json.loads(path.read_bytes())
        if isinstance(found, list):
            return _throughput(found)
        makers: Any = {"systems": _rewriting, "estimates": _scaling, "corpora": _streaming}
        makers |= {"files": _prediction}
        return next(make(found[key]) for key, make in makers.items() if key in found)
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
