"""Folders in a bucket. Work happens in a local copy, which is uploaded as it changes."""

import contextlib
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxsent.errors import UserError

_LEASE, _OURS = ".in-use", {"run.json", "sweep.json"}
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


def _download(remote: Any, local: Path) -> None:
    for child in remote.iterdir() if remote.exists() else ():
        local.mkdir(parents=True, exist_ok=True)
        if child.is_dir():
            _download(child, local / child.name)
        elif child.name != _LEASE:
            (local / child.name).write_bytes(child.read_bytes())


@contextlib.contextmanager
def model_folder(place: Any) -> Iterator[Path]:
    """A run or a model, to read. From a bucket, only the model is fetched."""
    if not is_remote(place):
        yield path(place)
        return
    with tempfile.TemporaryDirectory() as local:
        remote = path(place)
        inner = remote if (remote / "model.json").exists() else remote / "model"
        if not (inner / "model.json").exists():
            raise UserError(f"There is no model in {place}. Give the folder of a finished run.")
        _download(inner, Path(local))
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

    def upload(self) -> None:
        """Oldest first, and deletions last, so that an upload that is cut off loses nothing."""
        stamps = self._stamps()
        for name in sorted(stamps, key=stamps.__getitem__):
            if stamps[name] != self._sent.get(name):
                (target := self._remote / name.as_posix()).parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes((self._local / name).read_bytes())
                self._sent[name] = stamps[name]
        for name in self._sent.keys() - stamps.keys():
            (self._remote / name.as_posix()).unlink(missing_ok=True)
            del self._sent[name]


@contextlib.contextmanager
def mirrored(place: Any) -> Iterator[Path]:
    """A bucket has no locks, so a file that is renewed as long as the command lives stands in."""
    remote, ended = path(place), threading.Event()
    lease, names = (
        remote / _LEASE,
        {own.name for own in remote.iterdir()} if remote.exists() else set(),
    )
    if names - {_LEASE} and not names & _OURS:
        raise UserError(f"{place} exists and is not jaxsent's. Choose another --out.")
    if _LEASE in names and time.time() - float(lease.read_text() or 0) < _LEASE_SECONDS:
        raise UserError(
            f"{place} is in use by another command. If that was killed, wait {_LEASE_SECONDS} "
            "seconds. Or change --out."
        )

    def renew() -> None:
        lease.write_text(str(time.time()))

    def repeat(work: Any) -> None:
        while not ended.wait(_UPLOAD_SECONDS):
            # A file may vanish while it is read, and the next round makes up for any failure.
            with contextlib.suppress(OSError):
                work()

    def end(thread: threading.Thread) -> None:
        ended.set()
        thread.join()

    def keep(work: Any, held: contextlib.ExitStack) -> None:
        (thread := threading.Thread(target=repeat, args=[work], daemon=True)).start()
        held.callback(end, thread)

    remote.mkdir(parents=True, exist_ok=True)
    renew()
    with contextlib.ExitStack() as held:
        held.callback(lease.unlink, missing_ok=True)
        keep(renew, held)
        mirror = Mirror(remote, local := Path(held.enter_context(tempfile.TemporaryDirectory())))
        held.callback(mirror.upload)
        keep(mirror.upload, held)
        yield local
