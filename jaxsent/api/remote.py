"""Folders in a bucket. Work happens in a local copy, which is uploaded as it changes."""

import contextlib
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from jaxsent.errors import DivergedError, UserError, explaining
from jaxsent.methods import storage

log = logging.getLogger(__name__)
_LEASE, _WHOLE, _OURS = ".in-use", ".whole", {"run.json", "sweep.json"}
_UPLOAD_SECONDS, _LEASE_SECONDS = 10, 60
_UNFINISHED = ".orbax-checkpoint-tmp", ".draft", ".lock"


def is_remote(place: Any) -> bool:
    return str(place).startswith("gs://")


def path(place: Any) -> Any:
    """A path of either kind."""
    if not is_remote(place):
        return Path(place).expanduser()
    from etils import epath

    return epath.Path(place)


def reaching(place: Any) -> Any:
    remedy = "Check the name and the permissions. For a bucket, install jaxsent's gcs extra."
    return explaining(f"Could not use {place}", remedy)


def _is_checkpoint(name: Any) -> bool:
    return name.name.isdecimal() and name.parent.parent.name == "checkpoints"


def _download(remote: Any, local: Path) -> None:
    """Without the checkpoints whose upload was cut off."""
    for child in remote.iterdir() if remote.exists() else ():
        local.mkdir(parents=True, exist_ok=True)
        if not child.is_dir():
            if child.name not in (_LEASE, _WHOLE):
                (local / child.name).write_bytes(child.read_bytes())
        elif not _is_checkpoint(child) or (child / _WHOLE).exists():
            _download(child, local / child.name)


@contextlib.contextmanager
def model_folder(place: Any) -> Iterator[Path]:
    """The model of a run, or a saved one, to read. From a bucket, only the model is fetched."""
    if not is_remote(place):
        yield storage.find(path(place))
        return
    with tempfile.TemporaryDirectory() as local:
        with reaching(place):
            _download(storage.find(path(place)), Path(local))
        yield Path(local)


class Mirror:
    def __init__(self, remote: Any, local: Path) -> None:
        self._remote, self._local = remote, local
        _download(remote, local)
        self._sent = self._stamps()

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        names = (file.relative_to(self._local) for file in self._local.rglob("*") if file.is_file())
        whole = (name for name in names if not any(mark in str(name) for mark in _UNFINISHED))
        return {
            name: ((own := (self._local / name).stat()).st_mtime_ns, own.st_size) for name in whole
        }

    def _checkpoints(self, names: Any) -> set[Path]:
        return {own for name in names for own in name.parents if _is_checkpoint(self._local / own)}

    def upload(self) -> None:
        """Oldest first, and deletions last, so that an upload that is cut off loses nothing."""
        stamps = self._stamps()
        new = sorted((n for n in stamps if stamps[n] != self._sent.get(n)), key=stamps.__getitem__)
        # Links keep a checkpoint's files alive, if training drops it while it is on its way.
        with tempfile.TemporaryDirectory(dir=self._local.parent) as links:
            for number, name in enumerate(new):
                os.link(self._local / name, Path(links, str(number)))
            for number, name in enumerate(new):
                (target := self._remote / name.as_posix()).parent.mkdir(parents=True, exist_ok=True)
                with Path(links, str(number)).open("rb") as source, target.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
        for folder in self._checkpoints(new):
            (self._remote / folder.as_posix() / _WHOLE).write_text("")
        self._sent |= stamps
        gone = self._sent.keys() - stamps.keys()
        for name in [
            *(own / _WHOLE for own in self._checkpoints(gone) - self._checkpoints(stamps)),
            *gone,
        ]:
            (self._remote / name.as_posix()).unlink(missing_ok=True)
            self._sent.pop(name, None)


@contextlib.contextmanager
def _repeating(work: Callable[[], Any], place: Any) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_UPLOAD_SECONDS):
            try:
                # A file may vanish while it is listed. The next round makes up for any failure.
                with reaching(place), contextlib.suppress(FileNotFoundError):
                    work()
            except UserError as error:
                log.warning("%s Trying again.", error)

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextlib.contextmanager
def mirrored(place: Any) -> Iterator[Path]:
    """A bucket has no locks, so a file that is renewed as long as the command lives stands in."""
    remote = path(place)
    lease = remote / _LEASE

    def renew() -> None:
        lease.write_text(str(time.time()))

    with contextlib.ExitStack() as held:
        with reaching(place):
            names = {own.name for own in remote.iterdir()} if remote.exists() else set()
            if names - {_LEASE} and not names & _OURS:
                raise UserError(f"{place} exists and is not jaxsent's. Choose another --out.")
            if _LEASE in names and time.time() - float(lease.read_text() or 0) < _LEASE_SECONDS:
                raise UserError(
                    f"{place} is in use by another command. If that was killed, wait "
                    f"{_LEASE_SECONDS} seconds. Or change --out."
                )
            remote.mkdir(parents=True, exist_ok=True)
            renew()
            held.callback(lease.unlink, missing_ok=True)
            held.enter_context(_repeating(renew, place))
            local = Path(held.enter_context(tempfile.TemporaryDirectory()), remote.name)
            mirror = Mirror(remote, local)
        held.callback(reaching(place)(mirror.upload))
        held.enter_context(_repeating(mirror.upload, place))
        if threading.current_thread() is threading.main_thread():
            # Otherwise SIGTERM between stages would skip the last upload.
            before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            held.callback(signal.signal, signal.SIGTERM, before or signal.SIG_DFL)
        try:
            yield local
        except (UserError, DivergedError) as error:
            raise type(error)(str(error).replace(str(local), str(place))) from None
