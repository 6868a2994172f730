"""Results as text for a terminal."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Any


def headline(scores: dict[str, Any]) -> str:
    majority = scores["majority_baseline"]
    return (
        f"accuracy {scores['accuracy']:.3f}, macro-F1 {scores['macro_f1']:.3f} "
        f"on {scores['rows']:,} rows "
        f"(majority baseline {majority['accuracy']:.3f}, {majority['macro_f1']:.3f})"
    )


def evaluation(scores: dict[str, Any]) -> str:
    width = max(len(name) for name in ["label", *scores["classes"]])
    lines = [headline(scores), "", f"{'label':{width}}     rows  precision  recall     F1"]
    lines += [
        f"{name:{width}}  {own['rows']:7,}  {own['precision']:9.3f}  "
        f"{own['recall']:6.3f}  {own['f1']:.3f}"
        for name, own in scores["classes"].items()
    ]
    return "\n".join(lines)


def listing(files: dict[str, Path]) -> str:
    """Each name, with the comment that opens its file."""
    width = max(map(len, files))
    firsts = {
        name: path.read_text(encoding="utf-8").splitlines()[0] for name, path in files.items()
    }
    return "\n".join(f"{name:{width}}  {line.removeprefix('# ')}" for name, line in firsts.items())


def plan(cells: list[Any]) -> str:
    rows = [
        (cell.pair, cell.variant, " ".join(f"{key}={value}" for key, value in cell.grid.items()))
        for cell in cells
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([*lines, f"{len(cells)} run{'s' * (len(cells) > 1)}."])


def run(metrics: dict[str, Any], folder: Path, first_run: bool) -> str:
    data = metrics["data"]
    lines = [f"Source dev ({data['source']}): {headline(metrics['dev'])}"]
    if "test" in metrics:
        lines.append(
            f"Target test ({data['target']}, {data['protocol']}): {headline(metrics['test'])}"
        )
    lines += [*metrics["method"]["highlights"], *filter(None, [data["notice"]])]

    # In an environment that has not been activated, only the interpreter's own path works.
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    command = "jaxsent" if shutil.which("jaxsent") else f"{shlex.quote(str(python))} -m jaxsent"
    steps = {
        "Open the report": str(folder / "report.html"),
        "Score a file": f"{command} predict {shlex.quote(str(folder))} new.csv --out scored.csv",
    }
    if first_run:
        steps["Use your own data"] = (
            f"{command} train hatn data.train=old.csv data.unlabelled=new.csv"
        )
        steps["Run the benchmark"] = f"{command} train hatn data.source=books data.target=kitchen"
    return "\n".join([*lines, "", "Try next:", *(f"  {k + ':':19}{v}" for k, v in steps.items())])
