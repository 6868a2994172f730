"""The device mesh, the compute type and the compilation cache."""

from collections.abc import Sequence

import jax
import numpy as np
from jax.sharding import Mesh

from jaxsent.config import EngineConfig
from jaxsent.files import cache_folder


def make_mesh(runs: int, devices: Sequence[jax.Device]) -> Mesh:
    """Runs need no communication, so they take devices first; the rest split each batch."""
    count = len(devices)
    across = next(n for n in range(min(runs, count), count + 1) if count % n == 0)
    return Mesh(np.array(devices).reshape(across, -1), ("runs", "data"))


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
    """Keep compiled programs on disk, unless the user has set up JAX's cache already."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("compiled")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
