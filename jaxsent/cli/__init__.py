"""The `jaxsent` command. Results go to stdout, and progress and errors to stderr."""

import logging
import sys
from collections.abc import Sequence

from jaxsent.cli.commands import app
from jaxsent.errors import DivergedError, UserError


def main(arguments: Sequence[str] | None = None) -> None:
    log, handler = logging.getLogger("jaxsent"), logging.StreamHandler()
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    # TFDS and Orbax report routine events as warnings, and the Hub client reports every retry.
    for name in ("absl", "huggingface_hub"):
        logging.getLogger(name).addFilter(lambda record: record.levelno >= logging.ERROR)
    # Tables and users' labels hold characters that a terminal's encoding may lack.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="jaxsent")
    except (UserError, DivergedError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DivergedError) else 2)
