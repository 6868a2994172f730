"""`report.html`, for one run or several side by side: one file that needs no network."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from jaxsent.config import loading
from jaxsent.errors import UserError
from jaxsent.files import write_text
from jaxsent.report import pages

METRICS, SECTIONS, REPORT = "metrics.json", "analysis.json", "report.html"


def _read(folder: Path, metrics: dict[str, Any] | None) -> dict[str, Any]:
    try:
        config = (folder / "config.yaml").read_text(encoding="utf-8")
        return {
            "name": folder.resolve().name,
            "metrics": metrics or json.loads((folder / METRICS).read_bytes()),
            "sections": {s["title"]: s for s in json.loads((folder / SECTIONS).read_bytes())},
            "config": config,
            "values": loading.flatten(yaml.safe_load(config)),
        }
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(
            f"{folder} is not a finished run ({error}). Give the --out folder of `jaxsent train`, "
            "or a run's folder inside a sweep."
        ) from None


def render(runs: list[dict[str, Any]]) -> str:
    common = [key for key in runs[0]["values"] if all(key in run["values"] for run in runs)]
    return pages.render(
        "report.html",
        runs=runs,
        titles=dict.fromkeys(title for run in runs for title in run["sections"]),
        differing=[key for key in common if len({repr(run["values"][key]) for run in runs}) > 1],
    )


def write(
    folders: Sequence[Path], out: Path | None = None, metrics: dict[str, Any] | None = None
) -> Path:
    """Make the report of the runs in `folders`. It goes in the first, unless `out` is given."""
    runs = [_read(folder, metrics) for folder in folders]
    beside = "-".join(run["name"] for run in runs[1:])[:200]
    out = out or folders[0] / (f"beside-{beside}.html" if beside else REPORT)
    write_text(out, render(runs))
    return out
