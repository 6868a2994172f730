"""A sweep's summary as Markdown, LaTeX and a plot."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

Summary = dict[str, Any]
Grid = list[list[str]]
"""A header, then rows."""
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "→": r"$\rightarrow$",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
}


def _score(cell: dict[str, Any]) -> str:
    if cell["mean"] is None:
        return "failed" if cell["runs"] else "no score"
    digits = cell["digits"]
    spread = "" if cell["spread"] is None else f" ± {cell['spread']:.{digits}f}"
    failed = f" ({cell['failed']} of {cell['runs']} failed)" if cell["failed"] else ""
    return f"{cell['mean']:.{digits}f}{spread}{failed}"


def _wide_grids(summaries: Sequence[Summary]) -> list[Grid]:
    """A column for each score. Data sets of different kinds are not averaged."""
    first, titles = summaries[0], [own["metric"].partition(" ")[2] for own in summaries]
    scores, differences = [["Data", "Variant", *titles]], [["Data", "Variant", "Against", *titles]]
    for pair, variant in itertools.product(first["pairs"][:-1] or first["pairs"], first["cells"]):
        cells = [own["cells"][variant][pair] for own in summaries]
        if any(cell["runs"] for cell in cells):
            scores.append(
                [pair, variant, *(_score(cell) if cell["runs"] else "" for cell in cells)]
            )
        entries = [
            next(
                (e for e in own["comparisons"] if (e["pair"], e["variant"]) == (pair, variant)),
                None,
            )
            for own in summaries
        ]
        if entry := next(filter(None, entries), None):
            differences.append([pair, variant, entry["reference"], *map(_difference, entries)])
    return [scores, differences] if len(differences) > 1 else [scores]


def _difference(entry: dict[str, Any] | None) -> str:
    if entry is None or not math.isfinite(entry["low"]):
        return f"{entry['mean']:+.1f}" if entry else ""
    return f"{entry['mean']:+.1f} ({entry['low']:+.1f} to {entry['high']:+.1f})"


def _grids(summary: Summary, *others: Summary) -> list[Grid]:
    if others:
        return _wide_grids([summary, *others])
    pairs, cells = summary["pairs"], summary["cells"]
    scores = [["", *pairs], *([name, *map(_score, own.values())] for name, own in cells.items())]
    if len(cells) <= len(pairs):
        scores = [list(column) for column in zip(*scores, strict=True)]
    differences = [["Variant", "Against", "On", "Difference", "95% interval", "Over", "Verdict"]]
    for entry in summary["comparisons"]:
        several, bounds = entry["size"] > 1, f"{entry['low']:+.2f} to {entry['high']:+.2f}"
        differences.append(
            [
                *(entry[key] for key in ("variant", "reference", "pair")),
                f"{entry['mean']:+.2f}",
                bounds if math.isfinite(entry["low"]) else "needs runs that differ",
                f"{entry['size']} {entry['unit'] if several else entry['unit'][:-1]}",
                entry["verdict"],
            ]
        )
    return [scores, differences] if summary["comparisons"] else [scores]


def _caption(summary: Summary, *others: Summary) -> str:
    counts = [
        f"{summary[key]} {key if summary[key] > 1 else key[:-1]}"
        for key in ("seeds", "folds")
        if summary[key] > (key == "folds")
    ]
    spread = ", as mean ± standard deviation" if max(summary["seeds"], summary["folds"]) > 1 else ""
    metric = f"{summary['metric'].partition(' ')[0]} scores" if others else summary["metric"]
    metric = metric[0].upper() + metric[1:]
    unit = " in percent" * all(own["fraction"] for own in (summary, *others))
    sentences = [f"{metric}{unit}{spread}, over {' and '.join(counts)}."]
    if others and summary["seeds"] * max(summary["folds"], 1) > 1 and summary["comparisons"]:
        sentences.append("Differences are paired, with 95% intervals.")
    facts = {"Rows scored": [f"{count:,}" for count in summary["rows"]]}
    facts |= {key.title(): summary[key] for key in ("protocol", "vectors", "device")}
    sentences += [f"{name}: {' or '.join(values)}." for name, values in facts.items() if values]
    if any("†" in pair for pair in summary["pairs"]):
        sentences.append("† This pair's target labels were used to tune the shipped configs.")
    return " ".join(sentences)


def _markdown_text(cell: str) -> str:
    return re.sub(r"[\\|<>*`\[\]&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split()))


def markdown_grid(grid: Grid) -> str:
    header, *rows = ([_markdown_text(cell) for cell in row] for row in grid)
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def markdown(*summaries: Summary) -> str:
    """Each summary is of one score of the same runs."""
    first, *others = map(markdown_grid, _grids(*summaries))
    return "\n\n".join([first, _markdown_text(_caption(*summaries)), *others]) + "\n"


def latex(*summaries: Summary) -> str:
    """A table environment, which needs the booktabs package."""

    def text(cell: str) -> str:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    lines = [r"\begin{table}", r"\centering"]
    for number, grid in enumerate(_grids(*summaries)):
        header, *rows = (" & ".join(map(text, row)) + r" \\" for row in grid)
        lines += ["", r"\medskip"] * number
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\toprule", header]
        lines += [r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*lines, rf"\caption{{{text(_caption(*summaries))}}}", r"\end{table}"]) + "\n"


def plot(summary: Summary) -> bytes:
    from jaxsent.report import plots

    return plots.svg(plots.sweep_scores(summary))
