"""Plots as `data:` addresses, to go inside a page."""

import base64
import io
from typing import Any

from matplotlib.figure import Figure


def embed(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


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
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return embed(figure)
