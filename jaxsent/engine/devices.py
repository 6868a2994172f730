"""The device mesh, the compute type and the compilation cache."""

import contextlib
import os
from collections.abc import Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from jaxsent.config import EngineConfig
from jaxsent.errors import UserError
from jaxsent.files import cache_folder


def make_mesh(runs: int, devices: Sequence[jax.Device]) -> Mesh:
    """Runs need no communication, so they take devices first; the rest split each batch."""
    count = len(devices)
    across = next(n for n in range(min(runs, count), count + 1) if count % n == 0)
    return Mesh(np.array(devices).reshape(across, -1), ("runs", "data"))


def named(name: str) -> jax.Device:
    """One of this process's devices, as in "cpu", "gpu" or "gpu:1"."""
    kind, _, number = str(name).casefold().partition(":")
    with contextlib.suppress(RuntimeError, ValueError, IndexError):
        return jax.local_devices(backend=kind)[int(number or 0)]
    every = [f"{own.platform}:{n}" for n, own in enumerate(jax.local_devices())]
    choices = ", ".join(dict.fromkeys([*every, "cpu:0"]))
    raise UserError(f"JAX finds no device '{name}' here. Choose from: {choices}.")


def accelerator_memory(device: jax.Device) -> int | None:
    """The bytes that JAX may use on `device`, or None for a CPU."""
    if device.platform == "cpu":
        return None
    # Some of JAX's GPU allocators keep no statistics. Assume a small card.
    return (device.memory_stats() or {}).get("bytes_limit", 8 << 30)


def compute_dtype(config: EngineConfig) -> str:
    """The type of the operands of matrix products. Weights and sums stay in float32."""
    if config.precision != "auto":
        return config.precision
    return "float32" if jax.devices()[0].platform == "cpu" else "bfloat16"


def use_compilation_cache() -> None:
    """Keep compiled programs on disk, unless JAX's cache is set up already or ours is read-only."""
    if jax.config.jax_compilation_cache_dir is not None:  # type: ignore[attr-defined]
        return
    with contextlib.suppress(OSError):
        (folder := cache_folder("compiled")).mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
