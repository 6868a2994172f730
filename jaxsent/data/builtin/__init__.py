"""The built-in data sets, by `data.name`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jaxsent.data import tables
from jaxsent.data.examples import Examples, from_table
from jaxsent.errors import UserError, suggest


@dataclass(frozen=True)
class Domain:
    """Loaders for one domain of a data set. Nothing is read until one is called."""

    labelled: Callable[[], Examples]
    split: Callable[[], tuple[Examples, Examples]] | None = None
    """The published (train, dev) division of the labelled rows."""
    unlabelled: Callable[[], list[str]] | None = None


def _sample(domain: str) -> Domain:
    path = Path(__file__).with_name("sample") / f"{domain}.tsv"
    return Domain(lambda: from_table(tables.read(path)))


def _amazon5(domain: str) -> Domain:
    from jaxsent.data.builtin.amazon5 import Amazon5
    from jaxsent.data.builtin.builders import read

    return Domain(
        labelled=lambda: read(Amazon5, domain, "train", "dev"),
        split=lambda: (read(Amazon5, domain, "train"), read(Amazon5, domain, "dev")),
        unlabelled=lambda: read(Amazon5, f"{domain}_unlabelled", "train").texts,
    )


DATA_SETS: dict[str, tuple[Callable[[str], Domain], tuple[str, ...]]] = {
    "amazon5": (_amazon5, ("books", "dvd", "electronics", "kitchen", "video")),
    "sample": (_sample, ("hotels", "gadgets")),
}


def domain(data_set: str, name: str | None, key: str) -> Domain:
    """A domain of `data_set`, or of another one when `name` is DATA_SET/DOMAIN."""
    other, _, name = (name or "").casefold().rpartition("/")
    data_set = other or data_set.casefold()
    if data_set not in DATA_SETS:
        raise UserError(
            f"{key if other else 'data.name'}: there is no data set '{data_set}'. "
            f"{suggest(data_set, DATA_SETS)} For your own files, use data.train and data.unlabelled."
        )
    loader, names = DATA_SETS[data_set]
    if name not in names:
        raise UserError(f"{key}: {data_set} has no domain '{name}'. {suggest(name, names)}")
    return loader(name)
