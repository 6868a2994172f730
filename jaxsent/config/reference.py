"""The manual's page of config keys, from the keys' own declarations."""

import json
import typing
from collections.abc import Mapping
from dataclasses import Field

from jaxsent.config.schema import Config, settings

_OPENING = """# Config reference

`jaxsent configs --reference > docs/config.md` writes this page from the code. The defaults are the
methods' own. A shipped config changes some, and `jaxsent configs NAME` prints its values.
[Using jaxsent](usage.md#configs) shows how to set a key.
"""


def _choices(kind: object) -> list[str]:
    if typing.get_origin(kind) is typing.Literal:
        return [f"`{choice}`" for choice in typing.get_args(kind)]
    return [choice for part in typing.get_args(kind) for choice in _choices(part)]


def _row(key: str, value: object, entry: Field) -> str:
    bounds = (("least", "at least"), ("below", "below"))
    limits = [f"{word} {own}" for n, word in bounds if (own := entry.metadata.get(n)) is not None]
    allowed, doc = ", ".join(_choices(entry.type) or limits), entry.metadata.get("doc", "")
    return f"| `{key}` | `{json.dumps(value)}` | {allowed} | {doc} |"


def _table(title: str, rows: list[str]) -> str:
    return "\n".join(
        [f"## {title}\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|", *rows, ""]
    )


def markdown(schemas: Mapping[str, type[Config]]) -> str:
    """The shared keys, then those that a task's methods add or change, then each method's own."""

    def rows(config: Config) -> list[str]:
        return [_row(*setting) for setting in settings(config)]

    shared = rows(Config())
    tasks: dict[tuple[str, ...], list[str]] = {}
    own = {}
    for name, schema in schemas.items():
        added = [row for row in rows(schema()) if row not in shared and "`method`" not in row[:11]]
        tasks.setdefault(tuple(r for r in added if r.startswith("| `data.")), []).append(name)
        own[name] = [row for row in added if not row.startswith("| `data.")]
    parts = [_OPENING, _table("Every method", shared)]
    parts += [
        _table(f"Data of {', '.join(names)}", [*data]) for data, names in tasks.items() if data
    ]
    return "\n".join(parts + [_table(name, added) for name, added in own.items()])
