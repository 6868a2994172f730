"""`tfds:NAME`: any text set that TFDS has prepared, read by row number through Grain."""

import contextlib
import dataclasses
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsent.config import DataConfig
from jaxsent.data import splits
from jaxsent.data.examples import Examples, Label, as_text
from jaxsent.data.labels import class_key
from jaxsent.data.tables.table import Table, as_names
from jaxsent.errors import UserError

_PREFIX = "tfds:"


def named(value: str | None) -> bool:
    return str(value).casefold().startswith(_PREFIX)


def target_of(config: DataConfig) -> str | None:
    """A tfds: source has no domains of its own, so a bare domain is only the config's default."""
    return config.target if named(config.target) or "/" in str(config.target) else None


@dataclass(frozen=True, eq=False)
class Rows:
    """Part of a split, on disk."""

    name: str
    rows: Any
    """A Grain data set of (text, label)."""
    labelled: bool
    barred: Collection[str] = ()
    """The canonical texts of later splits."""
    classes: Sequence[Label] = ()
    """Those of the sample. A rarer one cannot be learned."""

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, start: int, stop: int | None = None) -> "Rows":
        return dataclasses.replace(self, rows=self.rows[start:stop])

    def examples(self, limit: int | None = None) -> Examples:
        """Up to `limit` rows, evenly spaced."""
        count = min(limit or len(self), len(self))
        found = [self.rows[n * len(self) // count] for n in range(count)]
        return Examples([text for text, _ in found], [label for _, label in found], self.name)

    def read(self, rows: Iterable[int]) -> Examples:
        """A row that is blank, barred or of no known class gives way to the next that is not."""
        found, known = [], set(map(class_key, self.classes))
        for row in rows:
            for shift in range(len(self)):
                text, label = self.rows[(row + shift) % len(self)]
                usable = text.strip() and (not self.labelled or class_key(label) in known)
                if usable and not (self.barred and splits.canonical(text) in self.barred):
                    break
            found.append((text, label))
        return Examples([text for text, _ in found], [label for _, label in found], self.name)


def _builder(name: str) -> Any:
    from jaxsent.data.builtin.builders import tfds

    place = Path(name[len(_PREFIX) :]).expanduser()
    with contextlib.suppress(tfds.core.DatasetNotFoundError, FileNotFoundError, ValueError):
        if (place / "dataset_info.json").is_file():
            return tfds.builder_from_directory(place)
        return tfds.core.read_only_builder.builder_from_files(name[len(_PREFIX) :])
    raise UserError(
        f"{name} has not been prepared. Run `tfds build NAME --file_format=array_record`, which "
        "needs TensorFlow, and set TFDS_DATA_DIR; or give a prepared folder as tfds:FOLDER."
    )


def open_splits(name: str, config: DataConfig, labelled: bool) -> dict[str, Rows]:
    import grain

    info = (builder := _builder(name)).info
    if str(getattr(info.file_format, "value", None)) != "array_record":
        raise UserError(
            f"{name} cannot be read by row. Prepare it with --file_format=array_record."
        )
    header = Table(name, list(info.features), [], [])
    wanted = as_names(config.text if header.has(config.text) or labelled else None) or [None]  # type: ignore[list-item]
    texts = [header.columns[header.find("text", own)] for own in wanted]
    label = header.columns[header.find("label", config.label)] if labelled else None
    classes = getattr(info.features[label], "names", None) if label else None

    def pair(row: dict[str, Any]) -> tuple[str, Any]:
        text = "\n".join(filter(None, (as_text(_plain(row[column])) for column in texts)))
        value: Any = _plain(row[label]) if label else None
        if classes:
            return text, classes[value] if value >= 0 else None
        return text, None if value in (None, "") else value

    sources = {
        split: grain.MapDataset.source(builder.as_data_source(split)) for split in info.splits
    }
    if "train" not in sources:
        raise UserError(f"{name} has no train split, but only: {', '.join(sources)}.")
    return {s: Rows(f"{name}/{s}", own.map(pair), labelled) for s, own in sources.items()}


def _plain(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def add(config: DataConfig, parts: dict[str, Examples], names: dict[str, str]) -> dict[str, Rows]:
    """Fill the `parts` that the config takes from TFDS, and give those that must be streamed."""
    whole: dict[str, Rows] = {}
    source, own_target = named(config.name) and "train" not in parts, "unlabelled" in parts
    if named(config.unlabelled) and not own_target:
        whole["unlabelled"] = open_splits(str(config.unlabelled), config, labelled=False)["train"]
        names["unlabelled"], own_target = str(config.unlabelled), True
        if named(config.target):
            _add_test(open_splits(str(config.target), config, labelled=True), parts)
    elif named(config.target) and not own_target:
        found, own_target = open_splits(str(config.target), config, labelled=True), True
        names["unlabelled"] = str(config.target)
        if config.unlabelled != "test":
            whole["unlabelled"] = dataclasses.replace(found["train"], labelled=False)
        _add_test(found, parts)
    if source:
        found, names["train"] = open_splits(str(config.name), config, True), str(config.name)
        whole["train"] = train = found["train"]
        if "dev" not in parts and (dev := found.get("validation") or found.get("dev")):
            parts["dev"] = dev.examples(splits.MAX_DEV_ROWS)
        elif "dev" not in parts and len(train) > config.in_memory:
            # TFDS shuffles a split as it writes it.
            count = min(max(round(config.dev_share * len(train)), 1), splits.MAX_DEV_ROWS)
            parts["dev"], whole["train"] = train.part(0, count).examples(), train.part(count)
        if not (own_target or target_of(config)):
            _add_test(found, parts)
    parts |= {part: rows.examples(config.in_memory) for part, rows in whole.items()}
    return {part: rows for part, rows in whole.items() if len(rows) > config.in_memory}


def _add_test(found: dict[str, Rows], parts: dict[str, Examples]) -> None:
    """Some sets withhold their test labels."""
    if (
        "test" not in parts
        and "test" in found
        and (test := found["test"].examples()).labelled_rows()
    ):
        parts["test"] = test
