"""A run's `report.html`: one file that needs no network, made from plain data."""

import json
from pathlib import Path
from typing import Any

from jaxsent.errors import UserError
from jaxsent.files import write_text

METRICS, SECTIONS, REPORT = "metrics.json", "analysis.json", "report.html"


def render(metrics: dict[str, Any], sections: list[dict[str, Any]], config: str) -> str:
    import jinja2

    from jaxsent.report.plots import learning_curves

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxsent.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = "{:.1%}".format
    curves = [(stage, learning_curves(stage)) for stage in metrics["stages"]]
    page = templates.get_template("report.html")
    return page.render(metrics=metrics, curves=curves, sections=sections, config=config)


def write(folder: Path, metrics: dict[str, Any] | None = None, out: Path | None = None) -> Path:
    """Make the report of the run in `folder`."""
    try:
        metrics = metrics or json.loads((folder / METRICS).read_bytes())
        sections = json.loads((folder / SECTIONS).read_bytes())
        config = (folder / "config.yaml").read_text(encoding="utf-8")
    except (OSError, ValueError) as error:
        raise UserError(
            f"{folder} is not a finished run ({error}). Give the --out folder of `jaxsent train`."
        ) from None
    out = out or folder / REPORT
    write_text(out, render(metrics, sections, config))
    return out
