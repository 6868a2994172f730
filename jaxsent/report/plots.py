"""Plots, as SVG files or as `data:` addresses to go inside a page."""

import base64
import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

_PAPER_COLOURS = {"source": ("tab:blue", "tab:red"), "target": ("black", "tab:green")}


def svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        # The viewer draws the text, so it is no matter if Matplotlib's own font lacks a letter.
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(image, format="svg", metadata={"Date": None}, dpi=150)
    return image.getvalue()


def embed(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg(figure)).decode()


def _finish(axes: Any, handles: list[Any] | None = None, labels: list[str] | None = None) -> None:
    """Labels are passed with their handles, or one that starts with an underscore is dropped."""
    axes.spines[["top", "right"]].set_visible(False)
    entries = (handles, labels) if handles else ()
    legend = axes.legend(
        *entries, fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
    )
    # Users' labels are text, even when they hold dollar signs.
    for text in [*legend.get_texts(), *axes.get_yticklabels()]:
        text.set_parse_math(False)


def scatter(groups: list[dict[str, Any]]) -> str:
    """Two classes take the colours of the ACAN paper. More take a colour each."""
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes, labels = figure.subplots(), list(dict.fromkeys(group["label"] for group in groups))
    handles = []
    for group in groups:
        number, marker = labels.index(group["label"]), "o" if group["domain"] == "source" else "x"
        colour = _PAPER_COLOURS[group["domain"]][number] if len(labels) == 2 else f"C{number}"
        x, y = np.reshape(group["points"], (-1, 2)).T
        style: dict[str, Any] = {"alpha": 0.55, "linewidths": 0.7, "rasterized": True}
        handles.append(axes.scatter(x, y, 8, colour, marker=marker, **style))
    _finish(axes, handles, [f"{group['domain']} {group['label'][:30]}" for group in groups])
    return embed(figure)


def sweep_scores(summary: dict[str, Any]) -> Figure:
    """Each variant's mean on each pair, with a bar of one standard deviation each way."""
    pairs, cells = summary["pairs"], summary["cells"]
    height = min(1.2 + max(len(pairs) * (0.2 + 0.08 * len(cells)), 0.2 * len(cells)), 60)
    figure = Figure(figsize=(9, height), layout="constrained")
    axes, handles = figure.subplots(), []
    for number, own in enumerate(cells.values()):
        means, spreads = (
            np.array([c[key] for c in own.values()], float) for key in ("mean", "spread")
        )
        places = np.arange(len(pairs)) + 0.7 * ((number + 0.5) / len(cells) - 0.5)
        marker = "osD^"[number // 10 % 4]
        handles.append(axes.errorbar(means, places, xerr=np.nan_to_num(spreads), fmt=marker, ms=4))
    axes.set_yticks(range(len(pairs)), [pair[-40:] for pair in pairs])
    axes.set(ylim=(len(pairs) - 0.5, -0.5), xlabel=summary["metric"] + ", %" * summary["fraction"])
    axes.grid(axis="x", color="0.9")
    _finish(axes, handles, [name[:60] for name in cells])
    return figure


def learning_curves(stage: dict[str, Any]) -> str:
    """A stage's losses and other scores at each evaluation, with the chosen step marked."""
    history = stage["history"]
    steps = [entry["step"] for entry in history]
    figure = Figure(figsize=(10.5, 3.1), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    for split, style in (("dev", "o-"), ("train", ".--")):
        for name in history[0][split]:
            values = [entry[split][name] for entry in history]
            axes = losses if name.endswith("loss") else scores
            axes.plot(steps, values, style, markersize=4, label=f"{split} {name.replace('_', ' ')}")
    for axes, title in ((losses, "Losses"), (scores, "Scores")):
        axes.axvline(stage["best_step"], color="0.5", linewidth=1, linestyle=":", label="kept")
        axes.set(title=title, xlabel="step")
        _finish(axes)
    return embed(figure)
