"""The built-in data sets, by `data.name`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jaxsent.data import splits, tables
from jaxsent.data.examples import Examples, from_table
from jaxsent.errors import UserError, suggest


@dataclass(frozen=True)
class Domain:
    """Loaders for one domain of a data set. Nothing is read until one is called."""

    labelled: Callable[[], Examples]
    split: Callable[[], tuple[Examples, Examples]] | None = None
    """The usual (train, dev) division of the labelled rows."""
    unlabelled: Callable[[], list[str]] | None = None


def _sample(domain: str) -> Domain:
    path = Path(__file__).with_name("sample") / f"{domain}.tsv"
    return Domain(lambda: from_table(tables.read(path), "text", "label"))


def _amazon5(domain: str) -> Domain:
    from jaxsent.data.builtin.amazon5 import Amazon5
    from jaxsent.data.builtin.builders import read

    return Domain(
        labelled=lambda: read(Amazon5, domain, "train", "dev"),
        split=lambda: (read(Amazon5, domain, "train"), read(Amazon5, domain, "dev")),
        unlabelled=lambda: read(Amazon5, f"{domain}_unlabelled", "train").texts,
    )


def _blitzer(domain: str) -> Domain:
    from jaxsent.data.builtin.blitzer import Blitzer
    from jaxsent.data.builtin.builders import read

    return Domain(
        labelled=lambda: read(Blitzer, domain, "labelled"),
        split=lambda: splits.fold(read(Blitzer, domain, "labelled"), 0),
        unlabelled=lambda: read(Blitzer, domain, "unlabelled").texts,
    )


def _blitzer_raw(domain: str) -> Domain:
    from jaxsent.data.builtin.blitzer import BlitzerRaw
    from jaxsent.data.builtin.builders import read

    return Domain(
        labelled=lambda: read(BlitzerRaw, domain, "labelled"),
        split=lambda: splits.fold(read(BlitzerRaw, domain, "labelled"), 0),
    )


DATA_SETS: dict[str, tuple[Callable[[str], Domain], tuple[str, ...]]] = {
    "amazon5": (_amazon5, ("books", "dvd", "electronics", "kitchen", "video")),
    "blitzer": (_blitzer, ("books", "dvd", "electronics", "kitchen")),
    "blitzer_raw": (_blitzer_raw, ("books", "dvd", "electronics", "kitchen")),
    "sample": (_sample, ("hotels", "gadgets")),
}
TUNING_PAIRS = {("books", "dvd"), ("electronics", "books")}
"""The pairs whose target labels chose the shipped configs' settings. Tables mark them."""


def domains(data_set: str | None, key: str = "data.name") -> tuple[str, ...]:
    if (name := str(data_set).casefold()).startswith("semeval"):
        raise UserError(
            f"{key}: {name} is annotated by aspect, for atae_lstm or absa, and has no domains."
        )
    if name not in DATA_SETS:
        raise UserError(
            f"{key}: there is no data set '{name}'. {suggest(name, DATA_SETS)} "
            "For your own files, use data.train and data.unlabelled."
        )
    return DATA_SETS[name][1]


def locate(data_set: str, name: str | None, key: str) -> tuple[str, str]:
    """Check a domain of `data_set`, or of another one when `name` is DATA_SET/DOMAIN."""
    other, _, name = (name or "").casefold().rpartition("/")
    data_set = other or data_set.casefold()
    if name not in (names := domains(data_set, key if other else "data.name")):
        raise UserError(f"{key}: {data_set} has no domain '{name}'. {suggest(name, names)}")
    return data_set, name


def domain(data_set: str, name: str | None, key: str) -> Domain:
    data_set, name = locate(data_set, name, key)
    return DATA_SETS[data_set][0](name)
