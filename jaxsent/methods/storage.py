"""The `model/` folder: a JSON manifest, safetensors weights and the method's own files."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from flax import traverse_util

from jaxsent.config.loading import Values
from jaxsent.data.examples import Label
from jaxsent.errors import UserError
from jaxsent.files import as_json, is_taken, write_folder
from jaxsent.methods.base import Saved

FORMAT = 1
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"


class Stored(NamedTuple):
    config: Values
    labels: list[Label]
    saved: Saved


def _describe(array: np.ndarray) -> dict[str, Any]:
    return {"shape": list(array.shape), "crc32": zlib.crc32(array.reshape(-1).view(np.uint8).data)}


def contents(model: Stored) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Its manifest, and its tensors by name."""
    flat = traverse_util.flatten_dict(model.saved.weights, sep="/")
    tensors = {name: np.asarray(array, order="C") for name, array in flat.items()}
    manifest = {
        "format": FORMAT,
        "config": model.config,
        "labels": model.labels,
        "tensors": {name: _describe(array) for name, array in tensors.items()},
        "files": {name: zlib.crc32(data) for name, data in model.saved.files.items()},
    }
    return manifest, tensors


def write(folder: Path, model: Stored) -> None:
    """Write into a new or empty folder. One that holds this very model is left as it is."""
    manifest, tensors = contents(model)
    if is_taken(folder):
        if not (folder / MANIFEST).is_file() or _manifest(folder) != manifest:
            raise UserError(f"{folder} already holds something else. Choose a new folder.")
        read(folder)
        return
    files = {WEIGHTS: safetensors.numpy.save(tensors), **model.saved.files}
    write_folder(folder, files | {MANIFEST: as_json(manifest).encode()})


def _damaged(folder: Path, problem: str) -> UserError:
    return UserError(f"The model in {folder} is damaged: {problem}. Copy or train it again.")


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] <= FORMAT:
            return {
                key: manifest[key] for key in ("format", "config", "labels", "tensors", "files")
            }
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, f"{MANIFEST} is cut off or altered") from None
    raise UserError(f"{folder} has model format {manifest['format']}. Upgrade jaxsent to open it.")


def find(folder: Any) -> Any:
    """The model's own folder, given that or the run folder that holds it, of any path type."""
    folder = Path(folder).expanduser() if isinstance(folder, str | Path) else folder
    for place in (folder, folder / "model"):
        if (place / MANIFEST).exists():
            return place
    raise UserError(
        f"There is no model in {folder}: {MANIFEST} is missing. "
        "Give the folder of a finished run, or one written by Model.save."
    )


def read(folder: Path) -> Stored:
    manifest = _manifest(folder)
    for name in (WEIGHTS, *manifest["files"]):
        if Path(name).name != name or not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
    files = {name: (folder / name).read_bytes() for name in manifest["files"]}
    for name, data in files.items():
        if zlib.crc32(data) != manifest["files"][name]:
            raise _damaged(folder, f"{name} is cut off or altered")
    try:
        tensors = safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError:
        raise _damaged(folder, f"{WEIGHTS} is cut off or is not a weights file") from None
    for name, description in manifest["tensors"].items():
        if name not in tensors:
            raise _damaged(folder, f"the tensor {name} is missing from {WEIGHTS}")
        if _describe(tensors[name]) != description:
            raise _damaged(folder, f"the tensor {name} in {WEIGHTS} is not the one that was saved")
    weights = traverse_util.unflatten_dict({n: tensors[n] for n in manifest["tensors"]}, sep="/")
    return Stored(manifest["config"], manifest["labels"], Saved(weights, files))
