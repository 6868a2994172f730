"""What every trained model can do. A subclass for each task predicts and evaluates."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxsent import methods
from jaxsent.api import storage
from jaxsent.config import loading
from jaxsent.data import tables
from jaxsent.data.tables.table import Columns, as_names


class Model:
    """Made by `jaxsent.fit` or `jaxsent.load`.

    `labels` are the classes as the training data spelled them. After `fit`, `metrics` holds the
    contents of `metrics.json`, and `folder` is the run folder if there is one.
    """

    def __init__(self, stored: storage.Stored) -> None:
        method = methods.get(stored.config["method"])
        self.config = loading.build(method.config, stored.config)
        self.labels = stored.labels
        self.metrics: dict[str, Any] = {}
        self.folder: Path | None = None
        self._stored = stored
        self._loaded: Any = method.load(self.config, stored.saved)

    def predict(self, texts: Iterable[str | None]) -> list[dict[str, Any]]:
        """The fields that the `predict` command adds, in the order of `texts`."""
        raise NotImplementedError

    def evaluate(self, texts: Iterable[str | None], labels: Iterable[Any]) -> dict[str, Any]:
        """Accuracy, macro-F1 and more. Rows that cannot be scored count as `skipped`."""
        raise NotImplementedError

    def predict_file(self, path: str | Path, text: Columns = None) -> tables.Table:
        """The file's table with the fields of `predict` appended."""
        raise NotImplementedError

    def evaluate_file(
        self, path: str | Path, text: Columns = None, label: str | None = None
    ) -> dict[str, Any]:
        raise NotImplementedError

    def score(self, gold: Any) -> dict[str, Any]:
        """The scores of a split that the task's loader made."""
        raise NotImplementedError

    def save(self, folder: str | Path) -> None:
        """Write a self-contained model into a new or empty folder."""
        storage.write(Path(folder).expanduser(), self._stored)

    def _read(self, path: str | Path, **asked: Any) -> tuple[tables.Table, dict[str, Any]]:
        """A table and its columns: those asked for, or else those of training, if it has them."""
        trained = {role: getattr(self.config.data, role) for role in asked}
        table = tables.read(
            path, [n for role in asked for n in as_names(asked[role] or trained[role])]
        )
        usable = {role: names if table.has(names) else None for role, names in trained.items()}
        return table, {role: asked[role] or usable[role] for role in asked}
