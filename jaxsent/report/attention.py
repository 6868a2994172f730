"""Attention maps for a notebook."""

from dataclasses import dataclass

from jaxsent.report import pages
from jaxsent.report.sections import Example


@dataclass(frozen=True)
class AttentionMaps:
    """Each example has `facts`, and `views` of its text as lines of weighted words."""

    examples: list[Example]

    def _repr_html_(self) -> str:
        return pages.render("notebook.html", examples=self.examples)
