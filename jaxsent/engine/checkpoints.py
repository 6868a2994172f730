"""One stage's checkpoints, in Orbax: its arrays, and a JSON record of its progress."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsent.errors import UserError

FORMAT = 1


class Checkpoints:
    """Keeps the newest checkpoint. Orbax drops the one before only once that is complete."""

    def __init__(self, folder: Path) -> None:
        import orbax.checkpoint as ocp

        self._args = ocp.args
        self.folder = folder.resolve()
        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        self._manager = ocp.CheckpointManager(self.folder, options=options)

    @property
    def step(self) -> int | None:
        return self._manager.latest_step()

    def save(self, step: int, arrays: dict[str, Any], record: dict[str, Any]) -> None:
        """Start a save in the background. Arrays go by way of the host, so suit any mesh."""
        items = {
            name: self._args.StandardSave(jax.device_get(tree)) for name, tree in arrays.items()
        }
        items["record"] = self._args.JsonSave({"format": FORMAT, **record})
        self._manager.save(step, args=self._args.Composite(**items))

    def record(self) -> dict[str, Any]:
        record = self._restore("record", self._args.JsonRestore())
        if record.pop("format") > FORMAT:
            raise UserError(f"{self.folder} was written by a newer jaxsent. Upgrade to resume it.")
        return record

    def arrays(self, name: str, shapes: Any) -> Any:
        like = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
        return self._restore(name, self._args.StandardRestore(like))

    def _restore(self, name: str, args: Any) -> Any:
        try:
            return self._manager.restore(self.step, args=self._args.Composite(**{name: args}))[name]
        except Exception as error:  # Orbax and TensorStore raise many types.
            raise UserError(
                f"The checkpoint {self.folder / str(self.step)} is damaged "
                f"({type(error).__name__}). Delete it to train that stage again."
            ) from error

    def close(self) -> None:
        """Wait for the save in progress."""
        self._manager.close()
