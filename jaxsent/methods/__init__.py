"""The methods, by the name that a config gives in its `method` key."""

from importlib import metadata

from jaxsent.errors import UserError, suggest
from jaxsent.methods.base import Classifier, Method, Saved, Trained

__all__ = ["Classifier", "Method", "Saved", "Trained", "get", "registered"]

_GROUP = "jaxsent.methods"
_BUILT_IN = {"hatn": "jaxsent.methods.domain.hatn:METHOD"}


def registered() -> dict[str, metadata.EntryPoint]:
    """Ours, and those of installed packages. A saved model can name no other code to import."""
    ours = {name: metadata.EntryPoint(name, path, _GROUP) for name, path in _BUILT_IN.items()}
    return {entry.name: entry for entry in metadata.entry_points(group=_GROUP)} | ours


def get(name: str) -> Method:
    known = registered()
    if name not in known:
        raise UserError(f"method: there is no method '{name}'. {suggest(name, known)}")
    return known[name].load()
