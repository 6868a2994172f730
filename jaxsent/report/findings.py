"""The report on a scored file: sentiment and aspects, overall and by group."""

import heapq
import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxsent.data import dates, scored, stars
from jaxsent.data.scored import Scored
from jaxsent.data.tables.table import Columns, written
from jaxsent.errors import UserError
from jaxsent.files import split_sheet, write_text
from jaxsent.metrics.classification import wilson_interval
from jaxsent.report import pages, terms
from jaxsent.report.quotes import Quote, contradictions, shortened

log = logging.getLogger(__name__)
_GROUPS, _MONTHS, _ASPECTS, _ASPECTS_OF_A_GROUP, _QUOTES = 50, 240, 40, 8, 2
_FEW_VALUES, _CHOSEN_COLUMNS, _SHORT = 20, 4, 60
_COLOURS = {-1: "#d1603d", 0: "#aab2c0", 1: "#2f6fd0"}
Groups = dict[str, list[int]]


class Findings:
    def __init__(self, found: Scored, embed: terms.Embed | None = None) -> None:
        self.found, table = found, found.table
        self.rows = [row for row, label in enumerate(found.labels) if label]
        self.polarity = self._polarity()
        named = terms.groups(
            filter(None, (found.terms[r] for r in self.rows)) if found.terms else (), embed
        )
        self.terms = [named.get(term, "") for term in found.terms or ()]
        """Each row's group of terms."""
        pairs = zip(found.categories or (), found.terms or (), strict=True)
        self.names = [category or term for category, term in pairs]
        self.quotes = {
            row: Quote(
                f"{table.unit} {table.lines[row]}",
                found.texts[row],
                found.labels[row],
                found.probabilities[row],
                found.stars[row],
                self.names[row] if self.names else "",
            )
            for row in self.rows
        }

    def _polarity(self) -> dict[str, int]:
        """Where the labels' names do not tell, the ends of their mean stars do."""
        found = self.found
        named = {str(label): own for label, own in stars.polarities(found.classes).items()}
        rated = _grouped([row for row in self.rows if found.stars[row]], found.labels)
        if {-1, 1} <= set(named.values()) or len(rated) < 2:
            return named
        order = sorted(rated, key=lambda n: statistics.fmean(found.stars[r] or 0 for r in rated[n]))
        return {order[0]: -1, order[-1]: 1}

    def colours(self) -> dict[str, str]:
        classes = self.found.classes
        if len({self.polarity.get(label) for label in classes} - {None}) == len(classes):
            return {label: _COLOURS[self.polarity[label]] for label in classes}
        step = 200 / max(len(classes) - 1, 1)
        return {label: f"hsl({15 + n * step:.0f} 55% 52%)" for n, label in enumerate(classes)}

    def tally(self, name: str, rows: list[int], aspects: int = 0) -> dict[str, Any]:
        """Each class's count, share and interval, its surest rows, and the commonest aspects."""
        by_class = _grouped(rows, self.found.labels)
        shares, quoted = {}, []
        for label in self.found.classes:
            own = by_class.get(label, [])
            low, high = wilson_interval(len(own), len(rows))
            shares[label] = {
                "rows": len(own),
                "share": len(own) / len(rows),
                "low": low,
                "high": high,
            }
            surest = heapq.nlargest(10 * _QUOTES, own, key=self.found.probabilities.__getitem__)
            quoted += list({self.found.texts[row]: row for row in surest}.values())[:_QUOTES]
        return {
            "name": name,
            "rows": len(rows),
            "classes": shares,
            "quotes": [shortened(self.quotes[row]) for row in quoted],
            "aspects": self.aspects(rows, aspects),
        }

    def aspects(self, rows: list[int], most: int) -> list[dict[str, Any]]:
        if not (most and self.names):
            return []
        groups = _largest(_grouped(rows, self.names), most)
        return [self.tally(name or "(no aspect)", own) for name, own in groups.items()]

    def by_term(self) -> list[dict[str, Any]]:
        """Unless the table of aspects has the same groups."""
        rows = [row for row in self.rows if self.terms and self.terms[row]]
        if all(self.names[row] == self.terms[row] for row in rows):
            return []
        groups = _largest(_grouped(rows, self.terms), _ASPECTS)
        return [{"title": "By term", "groups": [self.tally(*group) for group in groups.items()]}]

    def breakdown(self, title: str, groups: Groups) -> dict[str, Any]:
        tallies = [self.tally(name, own, _ASPECTS_OF_A_GROUP) for name, own in groups.items()]
        return {"title": title, "groups": tallies}

    def by_column(self, name: str) -> dict[str, Any]:
        """Values that differ only in case or spacing are one group. Numbers go in their order."""
        title, cells = self.found.column(name, "by")
        values = [" ".join(written(cell).split()) for cell in cells]
        spelled = {own.casefold(): own for own, _ in Counter(values).most_common()[::-1]}
        groups = _grouped(self.rows, [spelled[own.casefold()] or "(blank)" for own in values])
        if len(groups) <= _GROUPS and all(own.isdecimal() for own in groups.keys() - {"(blank)"}):
            return self.breakdown(f"By {title}", dict(sorted(groups.items(), key=_numerically)))
        return self.breakdown(f"By {title}", _largest(groups, _GROUPS))

    def by_month(self, name: str, order: str | None) -> dict[str, Any]:
        title, cells = self.found.column(name, "month")
        months = dates.months(f"{self.found.table.name}: the column '{title}'", cells, order)
        first = sorted(set(filter(None, months)))[-_MONTHS:][0]
        names = [("earlier" if own < first else own) if own else "no date" for own in months]
        return self.breakdown(
            f"By month of {title}", dict(sorted(_grouped(self.rows, names).items()))
        )

    def evident(self, order: str | None) -> list[dict[str, Any]]:
        """By month if a column has dates, and by the first columns that have few short values."""
        found, table, names = self.found, self.found.table, []
        reviews = sorted(set(found.reviews))
        for number, name in enumerate(table.columns):
            values = {written(table.rows[row][number]).strip().casefold() for row in reviews}
            few = 1 < len(values) <= min(_FEW_VALUES, len(reviews) / 2)
            few &= max(map(len, values)) <= _SHORT and table.columns.count(name) == 1
            texts = all(written(table.rows[row][number]) == found.texts[row] for row in reviews)
            if few and name.strip() and not texts and name not in found.date_columns():
                names.append(name)
        parts = [self.by_column(name) for name in names[:_CHOSEN_COLUMNS]]
        for name in found.date_columns():
            try:
                return [*parts, self.by_month(name, order)]
            except UserError as error:
                log.warning("There is no table by month. %s", error)
        return parts

    def contradictions(self) -> dict[str, Any] | None:
        if not (any(self.found.stars) and self.polarity):
            return None
        reviews = _grouped(self.rows, self.found.reviews).values()
        quotes = [[self.quotes[row] for row in own] for own in reviews]
        return contradictions(quotes, self.polarity, "reviews")


def _numerically(group: tuple[str, list[int]]) -> tuple[int, str]:
    return len(group[0]), group[0]


def _grouped(rows: Iterable[int], keys: Sequence[Any]) -> dict[Any, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[keys[row]].append(row)
    return dict(groups)


def _largest(groups: Groups, most: int) -> Groups:
    """The rest become one group, so the counts still add up."""
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    if len(ranked) <= most + 1:
        return dict(ranked)
    rest = [row for _, own in ranked[most:] for row in own]
    return dict(ranked[:most]) | {f"({len(ranked) - most:,} others)": rest}


def report_file(
    path: str | Path,
    out: str | Path | None = None,
    *,
    by: Sequence[str] | str = (),
    month: str | None = None,
    dates: str | None = None,
    text: Columns = None,
    stars: str | None = None,
    model: Any = None,
) -> Path:
    """Write the report on a file that `predict` wrote: to `out`, or beside it as .html.

    `by` names columns to group by, and `month` one of dates; with neither, evident ones are taken.
    `dates` is "dmy" or "mdy". `text` and `stars` name columns that are not evident.
    With a `model` of `aspects`, terms are also grouped by meaning.
    """
    file, by = split_sheet(path)[0], [by] if isinstance(by, str) else by
    stem = "report" if str(file) == "-" else Path(file.name.removesuffix(".gz")).stem
    out = Path(out).expanduser() if out else file.with_name(f"{stem}.html")
    if isinstance(model, str | Path):
        raise UserError(f"model= takes a model. Give jaxsent.load({str(model)!r}).")
    if dates not in (None, "dmy", "mdy"):
        raise UserError(f"--dates is dmy or mdy, not '{dates}'.")
    if out.exists() and file.exists() and out.samefile(file):
        raise UserError(f"{out} is the input file. Give --out another name.")
    findings = Findings(found := scored.read(path, text, stars), model and model.term_vectors)
    if not findings.rows:
        raise UserError(f"{found.table.name} has no scored row. Its column 'note' says why.")
    if not (month or found.table.has("month")) and "month" in by and found.date_columns():
        by, month = [name for name in by if name != "month"], found.date_columns()[0]
    parts = [*map(findings.by_column, by), *([findings.by_month(month, dates)] if month else [])]
    reasons = [Counter[str](), Counter[str]()]
    for label, reason in zip(found.labels, found.reasons, strict=True):
        reasons[bool(label)][reason] += 1
    page = pages.render(
        "findings.html",
        name=Path(found.table.name).name,
        unit="opinions" if found.terms else "reviews",
        reviews=len(set(found.reviews)),
        unscored=reasons[0],
        noted={note: count for note, count in reasons[1].items() if note},
        colours=findings.colours(),
        overall=findings.tally("All", findings.rows, _ASPECTS),
        breakdowns=findings.by_term() + (parts or findings.evident(dates)),
        contradictions=findings.contradictions(),
    )
    write_text(out, page)
    return out
