"""Claiming a folder for one run, without ever overwriting something else."""

import json
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import jax

from jaxsent.api import remote
from jaxsent.engine import hosts
from jaxsent.errors import UserError
from jaxsent.files import write_json, write_text

_IDENTITY, _CONFIG, _LOCK = "run.json", "config.yaml", ".lock"
_SHARING_SECONDS = 3


def check_shared(place: Any) -> None:
    """Refuse a folder that some host cannot see. Another host may lead when the run resumes."""
    if jax.process_count() == 1:
        return
    folder = remote.path(place)
    new: list[Path] = []

    @remote.reaching(place)
    def mark() -> str:
        if not remote.is_remote(place):
            new.extend(own for own in (folder, *folder.parents) if not own.exists())
        folder.mkdir(parents=True, exist_ok=True)
        (folder / (name := f"{_LOCK}.{uuid.uuid4().hex}")).write_text("")
        return name

    @remote.reaching(place)
    def seen() -> bool:
        deadline = time.monotonic() + _SHARING_SECONDS
        while not token.exists() and time.monotonic() < deadline:
            # A network file system remembers that a name was missing until its folder is listed.
            list(next((own for own in token.parents if own.exists()), Path()).iterdir())
            time.sleep(0.2)
        return token.exists()

    def tidy() -> None:
        token.unlink()
        with suppress(OSError):
            for made in new:
                made.rmdir()

    token = folder / hosts.share(mark)
    found = hosts.each(seen)
    hosts.share(tidy)
    if not all(found):
        raise UserError(
            f"Process {found.index(False)} cannot see what process 0 writes in {place}. Give --out "
            "a place that all hosts share, such as a network disk."
        )


@contextmanager
def working(place: Any) -> Iterator[Path]:
    """The local folder that stands for `place`. Only the first process may write in it."""
    check_shared(place)
    if not remote.is_remote(place):
        yield remote.path(place)
        return
    with hosts.leading(lambda: remote.mirrored(place)) as local:
        yield Path(hosts.share(lambda: str(local)))


def _check_usable(folder: Path) -> None:
    """Refuse a folder that holds anything but a run."""
    if folder.is_dir():
        # A run that was killed as it started leaves these.
        ours = (_LOCK, f".{_IDENTITY}.")
        empty = all(path.name.startswith(ours) for path in folder.iterdir())
        if empty or _stored_identity(folder) is not None:
            return
    if folder.exists():
        raise UserError(f"{folder} exists and is not a jaxsent run. Choose another --out.")


def _stored_identity(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / _IDENTITY).read_bytes())["jaxsent_run"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def lock(folder: Path) -> Any:
    """Make `folder` and lock it at once. Leaving the result's context unlocks it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(folder / _LOCK, timeout=0).acquire()
    except filelock.Timeout:
        raise UserError(f"{folder} is in use by another command. Wait, or change --out.") from None


@contextmanager
def claim(folder: Path, identity: dict[str, Any], config: str) -> Iterator[None]:
    """Hold `folder` for the run with this identity, whether it is new, unfinished or finished."""
    _check_usable(folder)
    new = not folder.exists()
    with lock(folder):
        stored = _stored_identity(folder)
        if stored is None:
            write_json(folder / _IDENTITY, {"jaxsent_run": identity})
        elif changed := [key for key in identity | stored if identity.get(key) != stored.get(key)]:
            raise UserError(
                f"{folder} holds a different run, which differs in {', '.join(changed[:5])}. "
                "Choose another --out, or delete that folder."
            )
        if not (folder / _CONFIG).exists():
            write_text(folder / _CONFIG, config)
        try:
            yield
        finally:
            # A run that failed before it trained must not block the corrected command.
            if {path.name for path in folder.iterdir()} <= {_IDENTITY, _CONFIG, _LOCK}:
                (folder / _CONFIG).unlink()
                (folder / _IDENTITY).unlink()
                if new:
                    shutil.rmtree(folder, ignore_errors=True)
