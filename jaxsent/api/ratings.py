"""Blind sheets on which people rate rewrites, and the means of the filled ones."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsent.data import examples, tables
from jaxsent.data.rewriting import dataset, outputs
from jaxsent.errors import UserError
from jaxsent.metrics.agreement import interval_alpha

SCALES = "sentiment", "similarity", "fluency"


def export(
    sources: str | Path, systems: Sequence[Path], out: Path, rows: int = 200, seed: int = 0
) -> Path:
    """Write a sheet with each system's rewrite of `rows` sources, and return its key's path."""
    name = outputs.benchmark_name(sources)
    gold = dataset.benchmark(name, "evaluation", "test") if name else examples.from_file(sources)
    key = out.with_name(f"{out.stem}.key.csv")
    tables.check_destination(out, Path(sources))
    if taken := [path for path in (out, key) if path.exists()]:
        raise UserError(f"{taken[0]} exists, and may hold ratings. Choose another --out.")
    written = {str(path): outputs.read(path) for path in systems}
    for system, own in written.items():
        if len(own) != len(gold):
            raise UserError(
                f"{system} has {len(own):,} rewrites, and {gold.name} has {len(gold):,} rows."
            )
    sheet: list[list[Any]] = []
    rng, answers = np.random.default_rng(seed), []
    for row in rng.permutation(gold.labelled_rows())[:rows].tolist():
        for system in rng.permutation(list(written)).tolist():
            item = len(sheet) + 1
            sheet.append(
                [item, gold.texts[row], gold.labels[row], written[system][row], "", "", ""]
            )
            answers.append([item, system, row])
    tables.write(tables.Table("", ["item", "system", "row"], answers, []), key)
    columns = ["item", "source", "source_label", "rewrite", *SCALES]
    tables.write(tables.Table("", columns, sheet, [], excel=True), out)
    return key


def read(key: Path, sheets: Sequence[Path]) -> dict[str, Any]:
    """Each system's means and their G, and the raters' agreement. A sheet is one rater's."""
    answers = tables.read(key, ["item", "system"])
    system_of = dict(zip(*(_cells(answers, name) for name in ("item", "system")), strict=True))
    ratings: dict[str, defaultdict[str, list[float]]] = {
        scale: defaultdict(list) for scale in SCALES
    }
    for sheet in (tables.read(path, ["item", *SCALES]) for path in sheets):
        for scale in SCALES:
            for line, item, cell in zip(
                sheet.lines, _cells(sheet, "item"), _cells(sheet, scale), strict=True
            ):
                if item not in system_of:
                    raise UserError(
                        f"{sheet.name}, line {line}: {key} has no item '{item}'. Give its own key."
                    )
                if cell and cell.removesuffix(".0") not in map(str, range(1, 11)):
                    raise UserError(
                        f"{sheet.name}, line {line}: {scale} should be 1 to 10, not {cell!r}."
                    )
                ratings[scale][item] += [float(cell)] if cell else []
    systems: dict[str, dict[str, Any]] = {}
    for system in sorted(set(system_of.values())):
        own = {
            scale: [
                value
                for item, values in items.items()
                if system_of[item] == system
                for value in values
            ]
            for scale, items in ratings.items()
        }
        means = {scale: statistics.fmean(values) for scale, values in own.items() if values}
        if {"sentiment", "similarity"} <= set(means):
            means["g"] = (means["sentiment"] * means["similarity"]) ** 0.5
        systems[system] = means | {"ratings": sum(map(len, own.values()))}
    agreement = {scale: interval_alpha(items.values()) for scale, items in ratings.items()}
    return {"systems": systems, "agreement": agreement, "raters": len(sheets)}


def _cells(table: tables.Table, name: str) -> list[str]:
    column = table.find("label", name)
    return [examples.as_text(row[column]).strip() for row in table.rows]
