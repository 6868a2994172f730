"""From a sweep file and arguments to a list of runs. Nothing here reads data."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsent import methods
from jaxsent.api import tasks, training
from jaxsent.config import Config, DataConfig, loading
from jaxsent.config.loading import Values
from jaxsent.data import builtin
from jaxsent.errors import MismatchError, UserError, suggest

MAX_RUNS = 10_000
_SECTION = ("pairs", "grid", "variants", "compare", "metric")
_REPLICATES = ("seed", "data.fold")


@dataclass(frozen=True)
class Cell:
    """One run, and its place in the table."""

    pair: str
    variant: str
    """The variant's name, and the values of the grid's other keys."""
    compared_with: str | None
    grid: Values
    config: Config
    metrics: tuple[str, ...]
    """The scores that the sweep's table shows."""

    @property
    def name(self) -> str:
        """Fit to name a folder."""
        replicate = [
            f"{key.split('.')[-1]}{self.grid[key]}" for key in _REPLICATES if key in self.grid
        ]
        words = re.findall(r"[a-z\d_]+(?:\.\d+)?", f"{self.variant} {self.pair}".lower())
        return "-".join(["-".join(words)[:120] or "run", *replicate])


def plan(
    config: str | Path,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    pairs: str | Sequence[str] | None = None,
    variants: Sequence[str] | None = None,
    compare: str | None = None,
    metric: str | Sequence[str] | None = None,
) -> list[Cell]:
    """Every run of a sweep, each with a checked config. `jaxsent.sweep` explains the arguments."""
    files = loading.layers(config, methods.METHODS.entries)
    last = next((layer for layer in reversed(files) if layer.sweep), files[-1])
    section, folder = _section(last.sweep or {}, config), last.path.parent if last.path else Path()
    fixed, shared = loading.merge(files), _shared(files)
    overrides = loading.flatten(overrides or {})
    if "method" in (grid or {}):
        raise UserError(
            "Methods have configs of their own. Compare them as variants, not in a grid."
        )
    axes = {k: v for k, v in loading.flatten(section["grid"]).items() if k not in overrides}
    axes |= loading.flatten(grid or {})
    if not all(isinstance(values, list | tuple | range) and values for values in axes.values()):
        raise UserError("Each key of a grid needs a list of values, as in seed: [0, 1, 2].")
    given = _variants(section["variants"] or {Path(config).stem: {}}, variants)
    bases = {name: _variant(own, fixed, shared, folder) | overrides for name, own in given.items()}
    bases, taken = _applicable(bases, [*shared, *overrides, *axes], given)

    chosen = _pairs(pairs or section["pairs"], next(iter(bases.values())))
    if len(chosen) * len(bases) * math.prod(map(len, axes.values())) > MAX_RUNS:
        raise UserError(f"That is more than the limit of {MAX_RUNS:,} runs. Split the sweep.")

    found: dict[tuple[str, str], tuple[str, str, str, Values, Config]] = {}
    mismatches: dict[str, MismatchError] = {}
    for domains, (name, base), point in itertools.product(chosen, bases.items(), _points(axes)):
        point = {key: value for key, value in point.items() if key in taken[name]}
        files_given: Values = {
            key: (base | point).get(f"data.{key}") for key in ("train", "test", "unlabelled")
        }
        unused = DataConfig(**files_given).replaced_domains
        domains = {key: value for key, value in domains.items() if key not in (*overrides, *unused)}
        try:
            built = training.build(base | domains | point)
            title = tasks.of(built).title(built.data)
        except MismatchError as error:
            # A grid is bound to have some, such as a run from a domain to itself.
            mismatches[name] = error
            continue
        values, rows = loading.to_values(built), (*_REPLICATES, *tasks.of(built).data_keys)
        point = {key: values[key] for key in point}
        suffix = "".join(f", {k}={point[k]}" for k in point if k not in rows and len(axes[k]) > 1)
        found.setdefault((name, repr(built)), (title, name, suffix, point, built))
    for name, mismatch in mismatches.items():
        if all(name != planned for planned, _ in found):
            raise UserError(f"{name}: {mismatch}" if len(bases) > 1 else str(mismatch))
    metrics = _metrics(metric or section["metric"], [entry[-1] for entry in found.values()])

    columns = list(dict.fromkeys(name + suffix for _, name, suffix, _, _ in found.values()))
    nameable = [*given] if compare else [*section["variants"], *given]
    references = _references(compare or section["compare"], columns, nameable)
    cells = []
    for title, name, suffix, point, built in found.values():
        reference = None
        if wanted := references.get(name, references.get("*")):
            reference = next(c for c in (f"{wanted}{suffix}", wanted, columns[0]) if c in columns)
        reference = None if reference == name + suffix else reference
        cells.append(Cell(title, name + suffix, reference, point, built, metrics))
    # Runs on the same data go together, so that it is read and split once.
    order = {pair: rank for rank, pair in enumerate(dict.fromkeys(cell.pair for cell in cells))}
    return sorted(cells, key=lambda cell: order[cell.pair])


def _shared(files: list[loading.Layer]) -> Values:
    """What a variant with a config of its own takes: the data, and what the user's files set."""
    shipped = {path.resolve() for path in loading.shipped().values()}
    own = loading.merge(layer for layer in files if layer.path not in shipped)
    values = loading.merge(files)
    where = "data.source", "data.unlabelled", "data.fold", "data.variant", *tasks.ASPECTS.data_keys
    where += ("data.target_labelled",)
    data = {key: value for key, value in values.items() if key in where}
    # These decide which test rows are scored, so a row of the table needs one value of each.
    full = loading.to_values(training.method_of(values).config()) | values
    data |= {key: full[key] for key in ("data.aspects", "data.polarities") if key in full}
    return data | {key: value for key, value in own.items() if key != "method"}


def _section(section: Any, config: str | Path) -> dict[str, Any]:
    if not isinstance(section, dict):
        raise UserError(f"{config}: sweep should hold the keys {', '.join(_SECTION)}.")
    for key, value in section.items():
        if key not in _SECTION:
            raise UserError(f"{config}: there is no key sweep.{key}. {suggest(key, _SECTION)}")
        if key in ("grid", "variants") and not isinstance(value, dict | None):
            raise UserError(f"{config}: sweep.{key} should hold 'name: value' lines.")
    full = {key: section.get(key) or {} for key in _SECTION}
    return full | {"variants": {str(name): own for name, own in full["variants"].items()}}


def _variants(listed: dict[str, Any], names: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    """The file's variants, or those of `names`, which may also be configs."""
    by_case = {name.casefold(): name for name in listed}
    chosen = [by_case.get(name.casefold(), name) for name in names or listed]
    trees = {}
    for name in chosen:
        known = {*listed, *loading.shipped(), *methods.METHODS.entries()}
        if name not in known and not Path(name).is_file():
            raise UserError(
                f"There is no variant or config '{name}'. {suggest(name, sorted(known))}"
            )
        own = listed.get(name, Path(name).resolve() if Path(name).is_file() else name) or {}
        if not isinstance(own, str | Path | dict):
            raise UserError(f"The variant {name} should be a config's name, or 'key: value' lines.")
        trees[name] = loading.flatten(own) if isinstance(own, dict) else {"base": str(own)}
    return trees


def _variant(own: Values, fixed: Values, shared: Values, folder: Path) -> Values:
    if "base" not in own:
        return fixed | own
    beside = folder / str(own["base"])
    base = training.read(beside if beside.is_file() else own["base"])
    return base | shared | {key: value for key, value in own.items() if key != "base"}


def _applicable(
    bases: dict[str, Values], shared: list[str], own: dict[str, Values]
) -> tuple[dict[str, Values], dict[str, set[str]]]:
    """A shared key applies to the variants that have it. If none does, it stays, and is refused."""
    known = {name: set(loading.keys(training.method_of(v).config)) for name, v in bases.items()}
    strays = set(shared).difference(*known.values())
    taken = {name: keys | strays | set(own[name]) for name, keys in known.items()}
    kept = {
        name: {
            key: value for key, value in values.items() if key in taken[name] or key not in shared
        }
        for name, values in bases.items()
    }
    return kept, taken


def _pairs(pairs: Any, base: Values) -> list[Values]:
    if not pairs:
        return [{}]
    items = [pairs] if isinstance(pairs, str) else pairs
    if not isinstance(items, list | tuple):
        raise UserError("pairs should be 'all', or a list such as [books:dvd, dvd:books].")
    if [str(item).casefold() for item in items] == ["all"]:
        both: Any = list(itertools.permutations(builtin.domains(base.get("data.name")), 2))
    else:
        both = [re.split(r"\s*(?::|->|→)\s*", str(item).strip()) for item in items]
    for item, pair in zip(items, both, strict=False):
        if len(pair) != 2:
            raise UserError(f"The pair '{item}' should be SOURCE:TARGET, as in books:dvd.")
    return [{"data.source": source, "data.target": target} for source, target in both]


def _points(axes: Values) -> Iterator[Values]:
    for values in itertools.product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def _metrics(asked: Any, configs: list[Config]) -> tuple[str, ...]:
    if len(kinds := {tasks.of(config) for config in configs}) > 1:
        raise UserError("These variants do different tasks, and cannot share a table. Split them.")
    known = kinds.pop().metrics
    names = asked if isinstance(asked, list | tuple) else str(asked or known[0]).split(",")
    for name in (chosen := tuple(str(name).strip() for name in names or known[:1])):
        if name not in known:
            raise UserError(f"There is no metric '{name}'. {suggest(name, known)}")
    return chosen


def _references(compare: Any, columns: list[str], variants: list[str]) -> dict[str, str]:
    """What each variant is compared with; "*" stands for all the others.

    A variant whose reference is not being run is compared with the first column.
    """
    references = compare if isinstance(compare, dict) else {"*": compare}
    references = {str(k): str(v) for k, v in (references or {"*": columns[0]}).items()}
    for name in [*references, *references.values()]:
        if name not in ("*", *columns, *variants):
            choices = dict.fromkeys([*variants, *columns])
            raise UserError(
                f"compare: there is no variant '{name}' in this sweep. {suggest(name, choices)}"
            )
    return references
