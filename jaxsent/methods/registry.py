"""Finding methods and losses by name: ours, and those that installed packages declare."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from jaxsent.errors import UserError, suggest


@dataclass(frozen=True)
class Registry:
    """A config or a saved model can name these, and no other code to import."""

    key: str
    """The config key that gives the name."""
    group: str
    """The entry-point group."""
    built_in: Mapping[str, str]

    def entries(self) -> dict[str, metadata.EntryPoint]:
        ours = {n: metadata.EntryPoint(n, path, self.group) for n, path in self.built_in.items()}
        return {entry.name: entry for entry in metadata.entry_points(group=self.group)} | ours

    def get(self, name: str) -> Any:
        if name in self.built_in:
            return metadata.EntryPoint(name, self.built_in[name], self.group).load()
        if name not in (known := self.entries()):
            raise UserError(
                f"There is no {self.key} '{name}'. {suggest(name, known)} "
                f"An installed package adds its own as a '{self.group}' entry point."
            )
        return known[name].load()
