"""The options and the manners of a command that runs on several hosts."""

import contextlib
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from jaxsent.errors import UserError

_LOST = re.compile("gloo|nccl|peer|UNAVAILABLE|DEADLINE_EXCEEDED", re.IGNORECASE)
Distributed = Annotated[
    bool, Option("--distributed", help="Join the other hosts of a TPU pod or a Slurm job.")
]
Coordinator = Annotated[
    str | None, Option(metavar="HOST:PORT", help="The address of process 0, to join by hand.")
]
Processes = Annotated[int | None, Option(metavar="N", min=1, help="How many processes there are.")]
ProcessId = Annotated[int | None, Option(metavar="K", min=0, help="This one's number, from 0.")]


@contextlib.contextmanager
def joined(
    detect: bool, coordinator: str | None, processes: int | None, process_id: int | None
) -> Iterator[int]:
    """Gives the number of processes. All but the first print nothing except errors."""
    import jax

    from jaxsent.engine import hosts
    from jaxsent.engine.stopping import Stopped

    hosts.connect(detect, coordinator, processes, process_id)
    with contextlib.ExitStack() as quiet:
        if not hosts.leads():
            logging.getLogger("jaxsent").setLevel(logging.ERROR)
            quiet.enter_context(contextlib.redirect_stdout(io.StringIO()))
        try:
            # None may leave long before the rest, or JAX takes it for a fault.
            try:
                yield jax.process_count()
            except Stopped:
                hosts.gather(None)
                raise
            hosts.gather(None)
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            if (
                jax.process_count() == 1
                or not _LOST.search(str(error))
                or isinstance(error, UserError)
            ):
                raise
            print(
                f"Error: process {jax.process_index()} cannot go on, because another host has "
                f"stopped ({str(error)[:300]}). Repeat the command on all of them to resume.",
                file=sys.stderr,
                flush=True,
            )
            os._exit(1)  # A normal exit would wait for the missing host.
