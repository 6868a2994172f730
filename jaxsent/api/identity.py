"""What makes two runs the same run: their settings, their data and their method's source."""

import ast
import functools
import hashlib
import importlib.util
import json
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from jaxsent.config import Config, loading
from jaxsent.data.dataset import Dataset
from jaxsent.files import sha256
from jaxsent.methods import Method

_MATHEMATICS: tuple[str, ...] = ("jaxsent.methods", "jaxsent.encoders", "jaxsent.nn")
_MATHEMATICS += ("jaxsent.data.trees", "jaxsent.metrics.reconstruction")
# These change how a run is carried out, or where its data lie, and not what it computes.
_INCIDENTAL = {"engine.chunk", "engine.stack", "engine.checkpoint_seconds", "engine.profile"}
_INCIDENTAL |= {"engine.parallel", "engine.shard_state", "engine.accumulate"}
_INCIDENTAL |= {"data.train", "data.dev", "data.test", "data.unlabelled", "data.target_labelled"}
_INCIDENTAL |= {"data.stars"}  # The labels that it gives are hashed with the data.


def identify(config: Config, method: Method, dataset: Dataset) -> dict[str, Any]:
    settings = {k: v for k, v in loading.to_values(config).items() if k not in _INCIDENTAL}
    for key, path in loading.local_paths(config):
        if key in settings:
            path = path / "model" if (path / "model").is_dir() else path  # That of a run.
            files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
            digests = [*map(file_digest, files)]
            settings[key] = f"sha256:{digest(digests)}"
    settings |= method.pins(config)
    data = {f"the {part} data": value for part, value in dataset.summary["sha256"].items()}
    if not method.seeded:
        del settings["seed"]
    modules = dict.fromkeys(map(_module, (method.train, method.load, *method.plugins(config))))
    return settings | data | {"the method's source code": [*map(_source_digest, modules)]}


def _module(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return function.__module__


def _find(name: str) -> ModuleSpec | None:
    """A module's place, even if it is imported inside a function that has yet to run."""
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):  # The name is that of something inside a module.
        return None


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_digest(path: Path) -> str:
    return _file_digest(path, _stamp(path))


@functools.cache
def _file_digest(path: Path, stamp: tuple[int, ...]) -> str:
    """A sweep's runs share vector files of several gigabytes."""
    return sha256(path)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@functools.cache
def _source_digest(start: str) -> str:
    """Covers the module `start`, and what it imports from its package and our layers and losses.

    Comments, docstrings and layout do not count.
    """
    own = start.partition(".")[0]
    roots = _MATHEMATICS if own == "jaxsent" else (*_MATHEMATICS, own)
    sources: dict[str, str] = {}
    queue = [start]
    while queue:
        name = queue.pop()
        inside = any(f"{name}.".startswith(f"{root}.") for root in roots)
        # The registry is left out, or adding any method would change every run's identity.
        if name in (*sources, "jaxsent.methods") or not inside:
            continue
        if not ((spec := _find(name)) and spec.origin and spec.origin.endswith(".py")):
            continue
        tree = ast.parse(Path(spec.origin).read_bytes())
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                queue += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                written = "." * node.level + (node.module or "")
                base = importlib.util.resolve_name(written, spec.parent)
                queue += [base, *(f"{base}.{alias.name}" for alias in node.names)]
            elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value = ast.Constant(None)
        sources[name] = ast.unparse(tree)
    return digest(sources)
