"""Parquet. A column that was read with a type is written with it."""

import collections
import datetime
from collections.abc import Iterable
from typing import IO, Any

from jaxsent.data.tables.opening import check_size, reading
from jaxsent.data.tables.spool import Spool
from jaxsent.data.tables.table import Records, Table, distinct, written

_ROWS_AT_ONCE = 1000


def read(name: str, file: IO[bytes]) -> tuple[Table, Records]:
    from pyarrow import parquet

    with reading(name, "Parquet"):
        source = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    groups = map(source.metadata.row_group, range(source.num_row_groups))
    check_size(name, sum(group.total_byte_size for group in groups))

    def rows() -> Records:
        done = size = 0
        with reading(name, "Parquet"):
            for batch in source.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                check_size(name, size := size + batch.nbytes)
                cells = zip(*(column.to_pylist() for column in batch.columns), strict=True)
                yield from enumerate(map(list, cells), start=done + 1)
                done += len(batch)

    schema = source.schema_arrow
    types = dict(zip(distinct(schema.names), schema.types, strict=True))
    return Table(name, schema.names, [], [], unit="row", types=types), rows()


def _kind(value: Any) -> Any:
    if type(value) is int and abs(value) > 2**53:
        return "long" if abs(value) < 2**63 else str
    return str if getattr(value, "tzinfo", None) else type(value)


def _type(kinds: set[Any]) -> Any:
    """The type that holds all of these exactly, or None if only text does."""
    import pyarrow

    exact: list[tuple[set[Any], Any]] = [
        ({bool}, pyarrow.bool_()),
        ({int, "long"}, pyarrow.int64()),
        ({int, float}, pyarrow.float64()),
        ({datetime.date}, pyarrow.date32()),
        ({datetime.datetime}, pyarrow.timestamp("us")),
    ]
    found = kinds - {type(None)}
    return next((own for held, own in exact if found and found <= held), None)


def write(parts: Iterable[Table], file: IO[bytes]) -> None:
    """A column's type depends on all of its cells, so the parts wait on disk until the last."""
    import pyarrow
    from pyarrow import parquet

    def column(cells: tuple[Any, ...], kind: Any) -> Any:
        if kind is not None:
            return pyarrow.array(cells, kind)
        texts = [None if c is None else written(c).encode(errors="backslashreplace") for c in cells]
        return pyarrow.array(texts, pyarrow.string())

    declared: dict[str, set[Any]] = collections.defaultdict(set)
    kinds: dict[str, set[Any]] = collections.defaultdict(set)
    with Spool() as waiting:
        for part in parts:
            waiting.append(columns := list(zip(*part.rows, strict=True)))
            for name, cells in zip(distinct(part.columns), columns, strict=True):
                declared[name].add(part.types.get(name))
                kinds[name].update(map(_kind, cells))
        agreed = {name: own.pop() for name, own in declared.items() if len(own) == 1}
        types = {name: agreed.get(name) or _type(own) for name, own in kinds.items()}
        schema = pyarrow.schema({name: own or pyarrow.string() for name, own in types.items()})
        with parquet.ParquetWriter(file, schema) as writer:
            for columns in waiting:
                arrays = list(map(column, columns, types.values()))
                writer.write_batch(pyarrow.record_batch(arrays, schema))
