"""From a YAML file and `key=value` overrides to a checked config, and back to YAML."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from jaxsent.config.schema import Config, settings
from jaxsent.errors import UserError, suggest
from jaxsent.files import split_sheet

C = TypeVar("C", bound=Config)
Values = dict[str, Any]
"""Settings by dotted key."""

_COMMA = re.compile(r",(?![^\[]*\])")
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it alongside.
_FOLDER = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped(subfolder: str = "") -> dict[str, Path]:
    return {path.stem: path for path in sorted((_FOLDER / subfolder).glob("*.yaml"))}


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Values:
    values: Values = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            values |= flatten(value, f"{prefix}{key}.")
        else:
            values[f"{prefix}{key}"] = str(value) if isinstance(value, Path) else value
    return values


class _Loader(yaml.SafeLoader):
    """PyYAML would keep only the last of a repeated key, and so lose a whole section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.YAMLError(
                    f"line {key.start_mark.line + 1} repeats the key '{key.value}'"
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


class Layer(NamedTuple):
    """One file of a config, without its `base` key."""

    path: Path | None
    values: Values
    sweep: Any
    """Its `sweep` section or None. This stays a tree, since a variant's name may hold dots."""


def layers(
    name: str | Path, methods: Callable[[], Collection[str]], children: tuple[Path, ...] = ()
) -> list[Layer]:
    """A shipped config or sweep or a YAML file, after each `base` that it builds on.

    The name of one of `methods` stands for that method's defaults.
    """
    folder, ours = children[-1].parent if children else Path(), shipped("sweeps") | shipped()
    path = ours.get(str(name), folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        if name in methods():
            return [Layer(None, {"method": name}, None)]
        raise UserError(f"There is no config or YAML file '{name}'. {suggest(str(name), ours)}")
    if path in children:
        raise UserError(f"{path} is its own base. Remove one of the 'base' keys.")
    try:
        tree = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise UserError(
            f"{name} is not valid YAML: {' '.join(str(error).split())}. Save it in UTF-8, and use "
            "plain spaces to indent and after each colon."
        ) from None
    if not isinstance(tree, dict):
        raise UserError(f"{name} should hold 'key: value' lines. See `jaxsent configs hatn`.")
    base, sweep = tree.pop("base", None), tree.pop("sweep", None)
    if dotted := [key for key in tree if str(key).startswith("sweep.")]:
        raise UserError(f"{name}: write {dotted[0]} as an indented key under 'sweep:'.")
    bases = layers(str(base), methods, (*children, path)) if base else []
    return [*bases, Layer(path, flatten(tree), sweep)]


def merge(files: Iterable[Layer]) -> Values:
    return {key: value for layer in files for key, value in layer.values.items()}


def parse(overrides: Sequence[str], grid: bool = False) -> Values:
    """Read `key=value` arguments. Values stay text until `build` knows their types.

    With `grid`, each key gets the list of the values that commas separate.
    """
    values: Values = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals and text):
            raise UserError(f"'{override}' should be KEY=VALUE, with no spaces, as in seed=1.")
        values[key] = (
            [_value(part.strip()) for part in _COMMA.split(text)] if grid else _value(text)
        )
    return values


def _value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [item.strip(" '\"") for item in text[1:-1].split(",")]
    return None if text.casefold() in ("null", "none") else text


def keys(schema: type[Config]) -> list[str]:
    return [key for key, _, _ in settings(schema())]


def build(schema: type[C], values: Values) -> C:
    """Fill `schema`, refusing unknown keys, wrong types and values out of range."""
    known = {key: entry for key, _, entry in settings(schema())}
    tree = OmegaConf.structured(schema)
    for key, value in values.items():
        if key not in known:
            alike = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
            raise UserError(f"There is no config key '{key}'. {suggest(key, alike or known)}")
        if known[key].type is None and value is not None:
            raise UserError(f"Leave {key} out for this method. {known[key].metadata['doc']}")
        try:
            # A plain merge would copy the whole tree for each key.
            tree = OmegaConf.unsafe_merge(tree, _nest({key: value}))
            OmegaConf.select(tree, key, throw_on_missing=True)
        except OmegaConfBaseException as error:
            raise UserError(f"{key} cannot be {value!r}: {str(error).splitlines()[0]}") from None
    config: Any = OmegaConf.to_object(tree)
    for key, value, entry in settings(config):
        least, below = entry.metadata.get("least"), entry.metadata.get("below")
        if isinstance(value, float) and not math.isfinite(value):
            raise UserError(f"{key} must be a finite number, not {value}.")
        if None not in (value, least) and value < least:
            raise UserError(f"{key} must be at least {least}, not {value}.")
        if None not in (value, below) and value >= below:
            raise UserError(f"{key} must be below {below}, not {value}.")
    return config


def _nest(values: Values) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        *sections, name = key.split(".")
        node = tree
        for section in sections:
            node = node.setdefault(section, {})
        node[name] = value
    return tree


def local_paths(config: Config) -> Iterator[tuple[str, Path]]:
    """The keys that name a file or folder on this machine."""
    for key, value, entry in settings(config):
        if entry.metadata.get("path") and value and split_sheet(value)[0].exists():
            yield key, Path(value).expanduser()


def to_values(config: Config) -> Values:
    return flatten(dataclasses.asdict(config))


def to_yaml(config: Config) -> str:
    """A complete config file, with each key's explanation above it."""
    lines, section = [], [""]
    for key, value, entry in sorted(settings(config), key=lambda item: "." in item[0]):
        *parents, name = key.split(".")
        if parents and parents != section:
            lines += ["", *(f"{'  ' * depth}{parent}:" for depth, parent in enumerate(parents))]
        section, indent = parents, "  " * len(parents)
        lines += [f"{indent}# {entry.metadata['doc']}"] if "doc" in entry.metadata else []
        lines += [f"{indent}{name}: {json.dumps(value, ensure_ascii=False)}"]
    return "\n".join(lines) + "\n"
