"""Errors that the command line shows as one message, with no traceback."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in a file, key or argument. The message names it and the remedy."""


class MismatchError(UserError):
    """Settings that are each valid and do not go together. A sweep's grid skips such a run."""


class DivergedError(FloatingPointError):
    """Training produced a value that is not finite."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to `name`, or else all of them."""
    choices = list(choices)
    if close := difflib.get_close_matches(str(name).casefold(), choices, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(choices)}."
