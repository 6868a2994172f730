"""Results as text for a terminal."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Any


def headline(scores: dict[str, Any]) -> str:
    if "rouge_1" in scores:
        single = scores["one_sentence_outputs"]
        return f"{scores['rows']:,} paragraphs, of which {single:,} came back as one sentence"
    if "g_score" in scores:
        errors = ", ".join(f"{count:,} {kind}" for kind, count in scores["errors"].items())
        counted = f"accuracy {scores['accuracy']:.3f} on {scores['rows']:,} rows"
        return f"{counted}; errors: {errors or 'none'}"
    majority = scores["majority_baseline"]
    return (
        f"accuracy {scores['accuracy']:.3f}, macro-F1 {scores['macro_f1']:.3f} "
        f"on {scores['rows']:,} rows "
        f"(majority baseline {majority['accuracy']:.3f}, {majority['macro_f1']:.3f})"
    )


def _further(scores: dict[str, Any]) -> list[str]:
    """The scores that the headline leaves out."""
    from jaxsent.metrics.comparison import score_title

    others = {
        k: v
        for k, v in scores.items()
        if isinstance(v, float) and k not in ("accuracy", "macro_f1")
    }
    lines = [f"  {score_title(name):24}{value:.3f}" for name, value in others.items()]
    if own := scores.get("calibration"):
        errors = f"{own['error_after']:.3f} ({own['error_before']:.3f} before calibration)"
        lines.append(f"  {'calibration error':24}{errors}")
    return lines


def evaluation(scores: dict[str, Any]) -> str:
    if "classes" not in scores:
        return "\n".join(
            [
                *([headline(scores)] if "accuracy" in scores or "rouge_1" in scores else []),
                *_further(scores),
            ]
        )
    width = max(len(name) for name in ["label", *scores["classes"]])
    lines = [
        headline(scores),
        *_further(scores),
        "",
        f"{'label':{width}}     rows  precision  recall     F1",
    ]
    lines += [
        f"{name:{width}}  {own['rows']:7,}  {own['precision']:9.3f}  "
        f"{own['recall']:6.3f}  {own['f1']:.3f}"
        for name, own in scores["classes"].items()
    ]
    lines += [f"Not scored: {n:,} ({reason})." for reason, n in scores.get("dropped", {}).items()]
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
    titles = {
        "dev": f"Source dev ({data['source']})",
        "test": f"Target test ({data['target'] or data['source']}, {data['protocol']})",
    }
    if data["protocol"] in ("supervised", "unsupervised", "unpaired", "out-of-domain"):
        titles = {
            "dev": f"Dev ({data['source']})",
            "test": f"Test ({data['target'] or data['source']})",
        }
    lines = []
    for split in filter(metrics.__contains__, titles):
        lines += [f"{titles[split]}: {headline(metrics[split])}", *_further(metrics[split])]
    lines += [*metrics["method"]["highlights"], *filter(None, [data["notice"]])]

    # In an environment that has not been activated, only the interpreter's own path works.
    python = Path(sys.executable)
    python = python.relative_to(Path.cwd()) if python.is_relative_to(Path.cwd()) else python
    command = "jaxsent" if shutil.which("jaxsent") else f"{shlex.quote(str(python))} -m jaxsent"
    steps = {
        "Open the report": str(folder / "report.html"),
        "Score a file": f"{command} predict {shlex.quote(str(folder))} new.csv --out scored.csv",
    }
    if "g_score" in metrics["dev"]:
        steps["Score a file"] += " --to LABEL"
    if "classes" in metrics["dev"]:
        steps["Report on it"] = f"{command} report scored.csv"
    if first_run:
        steps["Use your own data"] = (
            f"{command} train hatn data.train=old.csv data.unlabelled=new.csv"
        )
        steps["Run the benchmark"] = f"{command} train hatn data.source=books data.target=kitchen"
    return "\n".join([*lines, "", "Try next:", *(f"  {k + ':':19}{v}" for k, v in steps.items())])


def speeds(found: dict[str, Any]) -> str:
    from jaxsent.report.sweep_tables import markdown_grid

    hardware, prediction = found["hardware"], found["prediction"]
    rows = [["Stage", "Rows a second", "Of the matrix limit", "MiB", "Compiling, s", "Whole, s"]]
    rows += [
        [
            own["name"],
            f"{own['rows_per_second']:,.0f}",
            f"{own['share_of_limit']:.1%}",
            *(f"{own[key]:,.0f}" for key in ("step_mib", "compile_seconds", "stage_seconds")),
        ]
        for own in found["stages"]
    ]
    rate, compiling = (f"{prediction[k]:,.0f}" for k in ("rows_per_second", "compile_seconds"))
    rows.append(["prediction", rate, "", "", compiling, ""])
    return f"On {hardware['devices']} x {hardware['device']}:\n{markdown_grid(rows)}"
