"""Classifiers in the Hugging Face Hub's layout, as models of ours and the other way round."""

import re
from pathlib import Path
from typing import Any

import jax

from jaxsent.config import loading
from jaxsent.errors import UserError
from jaxsent.files import is_taken, write_folder
from jaxsent.methods import Saved, storage

_NAME = re.compile(r"(\w[\w.-]*)/[\w.-]+(@[\w.-]+)?")
_METHOD = "classify"


def holds(place: Any) -> bool:
    """A name whose owner is a folder here is a path, and is not sent to the Hub."""
    if isinstance(place, str) and (name := _NAME.fullmatch(place)) and not Path(name[1]).exists():
        return True
    folder = Path(str(place)).expanduser()
    return (folder / "config.json").is_file() and not (folder / storage.MANIFEST).exists()


def read(place: Any) -> storage.Stored:
    from jaxsent.methods.domain.classify import ClassifyConfig, hub

    remedy = "give the folder of a finished run, as there is none by that name here"
    labels, saved = hub.classifier(str(place), remedy)
    local = Path(place).expanduser()
    names = {"method": _METHOD, "model.encoder": local.resolve().name if local.exists() else place}
    return storage.Stored(loading.to_values(ClassifyConfig()) | names, [*labels], saved)


def write(folder: Path, model: storage.Stored, temperature: float) -> None:
    from jaxsent.methods.domain.classify import hub

    if (config := model.config)["method"] != _METHOD:
        raise UserError(
            f"transformers has no class for a {config['method']} model. Only those of "
            "classify and classify_base can be exported; Model.save keeps any."
        )
    if is_taken(folder):
        raise UserError(f"{folder} already holds something. Choose a new folder.")
    weights = model.saved.weights
    cooled = jax.tree.map(lambda tensor: tensor / temperature, weights["classifier"])
    saved = Saved(weights | {"classifier": cooled}, model.saved.files)
    labels = [str(label) for label in model.labels]
    files = hub.export(saved, labels, config["model.encoder"], config["model.max_tokens"])
    write_folder(folder, files)
