"""Several processes as one. Each runs the same code on the same data, and the first one writes.

Every function here but `connect` and `leads` must be called by all processes, in the same order.
"""

import contextlib
import importlib.util
import ipaddress
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxsent.data.batching import round_up
from jaxsent.errors import UserError

# A silent host counts as dead after the first of these seconds.
_HEARTBEAT, _SHUTDOWN = 30, 20
_SHORT_MESSAGE = 1024


def _has_tpu() -> bool:
    """Judged from this machine's own files."""
    wanted = "tpu" in (os.environ.get("JAX_PLATFORMS") or "tpu")
    chips = any(Path(name).exists() for name in ("/dev/accel0", "/dev/vfio/0"))
    return wanted and chips and importlib.util.find_spec("libtpu") is not None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def connect(
    detect: bool = False,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
) -> None:
    """Join the other hosts, before anything else uses JAX. With no arguments, only a TPU does."""
    options: dict[str, Any] = {}
    if (coordinator, processes, process_id) != (None, None, None):
        host, _, port = (coordinator or "").rpartition(":")
        numbered = processes is not None and process_id in range(processes)
        if not (host and port.isdecimal() and int(port) in range(1, 2**16) and numbered):
            raise UserError(
                "Give all of --coordinator HOST:PORT, --processes N and --process-id K, with K "
                "from 0 to N - 1. Or give --distributed alone, on a TPU pod or under Slurm."
            )
        options = {
            "coordinator_address": coordinator,
            "num_processes": processes,
            "process_id": process_id,
            "cluster_detection_method": None if detect else "deactivate",
            "coordinator_bind_address": coordinator if _is_loopback(host) else None,
        }
    elif not (detect or _has_tpu()):
        return
    # JAX's own handler would swallow a SIGTERM that comes between stages.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            heartbeat_timeout_seconds=_HEARTBEAT, shutdown_timeout_seconds=_SHUTDOWN, **options
        )
    except ValueError as error:
        raise UserError(
            f"No TPU pod or Slurm job was found ({error}) Give --coordinator HOST:PORT, "
            "--processes N and --process-id K."
        ) from None
    gather(None)  # Collectives connect on first use, and will not wait long for a late host.


def leads() -> bool:
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every process's `value`, which JSON must be able to hold."""
    if jax.process_count() == 1:
        return [value]
    data = np.frombuffer(json.dumps(value).encode(), np.uint8)

    def exchange(size: int) -> np.ndarray:
        message = np.zeros(8 + size, np.uint8)
        message[:8].view(np.int64)[0], message[8 : 8 + len(data)] = len(data), data[:size]
        return multihost_utils.process_allgather(message)

    messages = exchange(_SHORT_MESSAGE)
    sizes = messages[:, :8].copy().view(np.int64)[:, 0].tolist()
    if max(sizes) > _SHORT_MESSAGE:
        messages = exchange(round_up(max(sizes), 1))
    return [json.loads(own[8 : 8 + n].tobytes()) for own, n in zip(messages, sizes, strict=True)]


def each(function: Callable[[], Any]) -> list[Any]:
    """Every process's result. A mistake that any of them meets is raised on all."""
    if jax.process_count() == 1:
        return [function()]
    try:
        outcome: tuple[Any, str | None] = function(), None
    except (UserError, OSError) as error:
        outcome = None, f"{error}{f' (process {jax.process_index()})' * (not leads())}"
    outcomes = gather(outcome)
    if problem := next((problem for _, problem in outcomes if problem), None):
        raise UserError(problem)
    return [value for value, _ in outcomes]


def share(function: Callable[[], Any]) -> Any:
    """Only the first process calls `function`, and all get its result."""
    return each(function if leads() else lambda: None)[0]


def locally(function: Callable[[], Any]) -> Any:
    """This process's own result, of any type, once every process has one."""
    kept: list[Any] = []
    each(lambda: kept.append(function()))
    return kept[0]


def share_arrays(function: Callable[[], Any], shapes: Any) -> Any:
    """As `share`, for a pytree of arrays with these `shapes`."""
    if jax.process_count() == 1:
        return function()
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    return multihost_utils.broadcast_one_to_all(locally(function if leads() else lambda: blank))


@contextlib.contextmanager
def leading(make: Callable[[], contextlib.AbstractContextManager[Any]]) -> Iterator[Any]:
    """A context that only the first process is in. The others get None."""
    with contextlib.ExitStack() as held:
        yield locally(lambda: held.enter_context(make()) if leads() else None)


def check_same(what: str, value: Any) -> None:
    found = gather(value)
    if strays := [number for number, own in enumerate(found) if own != found[0]]:
        raise UserError(
            f"Process {strays[0]} differs from process 0 in {what}. Give every host the same "
            "command, files and version of jaxsent."
        )
