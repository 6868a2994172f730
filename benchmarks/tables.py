"""Rewrite the docs' tables from `benchmarks/results/`: `python -m benchmarks.tables`.

A page marks a table with `<!-- results: FILE -->` and `<!-- end -->`. FILE is a sweep's
`results.csv` under another name, or the throughput benchmark's JSON. `FILE A,B` shows those scores.
"""

import csv
import json
import re
from pathlib import Path

from benchmarks.cases import PEERS
from jaxsent.metrics import comparison
from jaxsent.report import sweep_tables

RESULTS = Path(__file__).with_name("results")
PAGES = sorted((RESULTS.parents[1] / "docs").glob("*.md"))
_MARKED = re.compile(r"(<!-- results: (\S+)(?: ([\w,]+))? -->\n).*?(<!-- end -->)", re.DOTALL)


def _throughput(path: Path) -> str:
    lines = ["| Case | Side | ms a step | jaxsent's ratio | Compiling, s | Peak MiB |"]
    lines.append("|---|---|---|---|---|---|")
    for case in json.loads(path.read_bytes()):
        for side, own in case["sides"].items():
            ratio = f"{case['ratios'][side]:.1f}×" if side in PEERS else ""
            ratio = f"**{ratio}**" if case["ratios"].get(side) == case["ratio"] else ratio
            name, side = ("", f"PyTorch, {side}") if side in PEERS else (f"`{case['case']}`", side)
            lines.append(
                f"| {name} | {side} | {1000 / own['steps_per_second']:,.0f} | {ratio} "
                f"| {own['compile_seconds']:.0f} | {own['peak_host_mib']:,.0f} |"
            )
    return "\n".join(lines) + "\n"


def _table(path: Path, metrics: str | None) -> str:
    if path.suffix == ".json":
        return _throughput(path)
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
