"""Filling the templates. Whatever goes into one is escaped."""

from collections.abc import Callable, Mapping
from typing import Any

from jaxsent.metrics.comparison import is_fraction, score_title


def _plot(name: str) -> Callable[[Any], str]:
    def draw(data: Any) -> str:
        from jaxsent.report import plots

        return getattr(plots, name)(data)

    return draw


def render(template: str, **values: Any) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxsent.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: Mapping[str, Any] = {
        "percent": "{:.1%}".format,
        "thousands": "{:,}".format,
        "score_title": score_title,
        "curves": _plot("learning_curves"),
        "scatter": _plot("scatter"),
    }
    templates.filters.update(filters)
    templates.tests["fraction"] = is_fraction
    # Half of an emoji, as cut-off exports have, cannot be written in UTF-8.
    return templates.get_template(template).render(values).encode(errors="replace").decode()
