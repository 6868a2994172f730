"""Errors that the command line shows as one message, with no traceback."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator


class UserError(ValueError):
    """A mistake in a file, key or argument. The message names it and the remedy."""


class MismatchError(UserError):
    """Settings that are each valid and do not go together. A sweep's grid skips such a run."""


class DivergedError(FloatingPointError):
    """Training produced a value that is not finite."""


@contextlib.contextmanager
def explaining(problem: str, remedy: str) -> Iterator[None]:
    """For a library that raises many types for what is the user's to mend."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{problem} ({type(error).__name__}: {str(error)[:200]}). {remedy}"
        ) from None


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence offering the choice nearest to `name`, or else all of them."""
    choices = list(choices)
    folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean '{folded[close[0]]}'?"
    return f"Choose from: {', '.join(choices)}."
