"""One stage's checkpoints, in Orbax: its arrays, and a JSON record of its progress."""

import contextlib
import logging
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsent.errors import UserError

log = logging.getLogger(__name__)
FORMAT = 1


def _checksum(tree: Any) -> int:
    """The same for any container of the same arrays, since Orbax returns plain ones."""
    return sum(zlib.crc32(np.asarray(leaf).tobytes()) for leaf in jax.tree.leaves(tree))


class Checkpoints:
    """Keeps the newest two, and drops an older one only once a new one is complete.

    One process does all of this. Arrays go by way of its memory, and so suit any mesh.
    """

    def __init__(self, folder: Path) -> None:
        import orbax.checkpoint as ocp

        self._args = ocp.args
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        alone = ocp.options.MultiprocessingOptions(
            0, {0}, f"jaxsent{zlib.crc32(bytes(self.folder))}"
        )
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, cleanup_tmp_directories=True, create=False, multiprocessing_options=alone
        )
        self._manager = ocp.CheckpointManager(self.folder, options=options)

    @property
    def step(self) -> int | None:
        return self._manager.latest_step()

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Orbax and TensorStore raise many types.
            raise OSError(
                f"Could not save a checkpoint in {self.folder} ({str(error)[:120]}). The earlier "
                "ones are whole. Make room on the disk, and repeat the command."
            ) from error

    def save(self, step: int, arrays: dict[str, Any], record: dict[str, Any]) -> None:
        """Start a save in the background. A failure is raised by the next call, or by `close`."""
        arrays = jax.device_get(arrays)
        items = {name: self._args.StandardSave(tree) for name, tree in arrays.items()}
        checksums = {name: _checksum(tree) for name, tree in arrays.items()}
        items["record"] = self._args.JsonSave({"format": FORMAT, "checksums": checksums, **record})
        with self._saving():
            self._manager.save(step, args=self._args.Composite(**items))

    def record(self) -> dict[str, Any] | None:
        """That of the newest whole checkpoint. Damaged ones after it are deleted."""
        steps = sorted(self._manager.all_steps(), reverse=True)
        for position, step in enumerate(steps):
            if (record := self._whole(step)) is not None:
                for damaged in steps[:position]:
                    log.warning(
                        "%s is damaged. Going back to step %d.", self.folder / str(damaged), step
                    )
                    self._manager.delete(damaged)
                return record
        if steps:
            raise self._damaged()
        return None

    def _whole(self, step: int) -> dict[str, Any] | None:
        try:
            record = self._restore(step, "record", self._args.JsonRestore())
            version, checksums = record.pop("format"), record.pop("checksums", {})
            intact = version > FORMAT or all(
                _checksum(self._restore(step, name, self._args.StandardRestore())) == checksum
                for name, checksum in checksums.items()
            )
        except Exception:
            return None
        if version > FORMAT:
            raise UserError(f"{self.folder} was written by a newer jaxsent. Upgrade to resume it.")
        return record if intact else None

    def arrays(self, name: str, shapes: Any) -> Any:
        like = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
        try:
            return self._restore(self.step, name, self._args.StandardRestore(like))
        except Exception as error:
            raise self._damaged() from error

    def _restore(self, step: int | None, name: str, args: Any) -> Any:
        return self._manager.restore(step, args=self._args.Composite(**{name: args}))[name]

    def _damaged(self) -> UserError:
        return UserError(
            f"The checkpoint {self.folder / str(self.step)} is damaged. Delete {self.folder} to "
            "train that stage again."
        )

    def close(self) -> None:
        """Wait for the save in progress."""
        with self._saving():
            self._manager.close()


def prune(run: Path) -> None:
    """A finished run needs only each stage's last checkpoint."""
    for stage in run.glob("checkpoints/*"):
        for step in sorted(int(own.name) for own in stage.iterdir() if own.name.isdecimal())[:-1]:
            shutil.rmtree(stage / str(step))
