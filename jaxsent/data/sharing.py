"""Work that the runs of a sweep would otherwise each repeat on the same data."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def shared(function: Callable[..., T]) -> Callable[..., T]:
    """Remember the latest result for as long as the first argument lives."""
    results: weakref.WeakKeyDictionary[Any, tuple[Any, T]] = weakref.WeakKeyDictionary()

    @functools.wraps(function)
    def remembered(owner: Any, *arguments: Any) -> T:
        if owner not in results or results[owner][0] != arguments:
            results[owner] = arguments, function(owner, *arguments)
        return results[owner][1]

    return remembered
