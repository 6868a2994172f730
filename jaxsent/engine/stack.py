"""Several runs of one program on the mesh: `vmap` over runs of a `scan` over steps."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Int

from jaxsent.engine import feeding
from jaxsent.engine.stage import Metrics, Program, Stage
from jaxsent.nn.mapping import map_leading

_BY_RUN, _BY_RUN_AND_SHARD = P("runs"), P("runs", None, "data")


class Compiled(NamedTuple):
    """A program's functions over a leading axis of runs."""

    init: Any
    advance: Any
    weights: Any
    finite: Any


@functools.lru_cache(maxsize=32)
def compile_program(program: Program, mesh: Mesh) -> Compiled:
    def init(inputs: Any, key: Array) -> Any:
        return program.init(inputs, jax.random.fold_in(key, 0))

    def advance(
        state: Any, inputs: Any, batches: Any, key: Array, steps: Int[Array, " steps"]
    ) -> tuple[Any, Metrics]:
        def step(state: Any, item: tuple[Any, Array]) -> tuple[Any, Metrics]:
            batch, number = item
            return program.step(state, inputs, batch, jax.random.fold_in(key, number + 1))

        return jax.lax.scan(step, state, (batches, steps))

    def finite(state: Any) -> Array:
        return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()

    def over_runs(function: Callable[..., Any], *specs: P, **options: Any) -> Any:
        shardings = tuple(NamedSharding(mesh, spec) for spec in specs)
        out = NamedSharding(mesh, _BY_RUN)
        return jax.jit(map_leading(function), in_shardings=shardings, out_shardings=out, **options)

    runs = _BY_RUN
    return Compiled(
        over_runs(init, runs, runs),
        over_runs(advance, runs, runs, _BY_RUN_AND_SHARD, runs, runs, donate_argnums=0),
        over_runs(program.weights, runs, runs),
        over_runs(finite, runs),
    )


class Stack:
    """The device state of runs that share a program, capacities and step number."""

    def __init__(
        self, runs: Sequence[tuple[Stage, int]], mesh: Mesh, capacities: feeding.Capacities
    ) -> None:
        """`runs` pairs each stage with its seed."""
        self.mesh, self.capacities = mesh, capacities
        self.compiled = compile_program(runs[0][0].program, mesh)
        # Copies of the last run fill the mesh, and are never read.
        self._spare = -len(runs) % mesh.shape["runs"]
        self.runs = self._fill(runs)
        self.inputs = self._put([stage.inputs for stage, _ in self.runs])
        self.keys = self._put([np.asarray(jax.random.PRNGKey(seed)) for _, seed in self.runs])
        self.state: Any = None

    def _fill(self, items: Sequence[Any]) -> list[Any]:
        return [*items, *[items[-1]] * self._spare]

    def _put(self, trees: Sequence[Any]) -> Any:
        stacked = feeding.stack(trees, (len(trees),), self.capacities)
        return jax.device_put(stacked, NamedSharding(self.mesh, _BY_RUN))

    def initialise(self) -> None:
        self.state = self.compiled.init(self.inputs, self.keys)

    def restore(self, states: Sequence[Any]) -> None:
        self.state = self._put(self._fill(states))

    def shapes(self) -> dict[str, Any]:
        """The shapes of one run's state and weights."""
        state = jax.eval_shape(self.compiled.init, self.inputs, self.keys)
        both = {"state": state, "best": jax.eval_shape(self.compiled.weights, state, self.inputs)}
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), both)

    def batches(self, steps: range) -> Any:
        """The batches of `steps` on the device, with axes [runs, steps, shards, ...]."""
        shards = self.mesh.shape["data"]
        trees = [
            shard
            for stage, seed in self.runs
            for step in steps
            for shard in feeding.collate(stage, seed, step, shards)
        ]
        capacities = feeding.fitting(self.capacities, feeding.sizes(trees))
        stacked = feeding.stack(trees, (len(self.runs), len(steps), shards), capacities)
        return jax.device_put(stacked, NamedSharding(self.mesh, _BY_RUN_AND_SHARD))

    def _numbers(self, steps: range) -> Int[np.ndarray, "runs steps"]:
        return np.tile(np.array(steps, np.int32), (len(self.runs), 1))

    def memory(self, steps: range) -> int:
        """The device bytes that training in such chunks takes, by the compiler's account."""
        state = jax.eval_shape(self.compiled.init, self.inputs, self.keys)
        given = state, self.inputs, self.batches(steps), self.keys, self._numbers(steps)
        used = self.compiled.advance.lower(*given).compile().memory_analysis()
        # The arguments count twice, to cover the next batches and the best weights.
        return 2 * used.argument_size_in_bytes + used.temp_size_in_bytes

    def advance(self, chunks: Sequence[range]) -> Iterator[tuple[range, dict[str, np.ndarray]]]:
        """Train chunk by chunk, yielding each one's metrics as [runs, steps] arrays."""
        batches = self.batches(chunks[0]) if chunks else None
        for index, steps in enumerate(chunks):
            self.state, metrics = self.compiled.advance(
                self.state, self.inputs, batches, self.keys, self._numbers(steps)
            )
            # The call returns at once, so the host collates while the device trains.
            if index + 1 < len(chunks):
                batches = self.batches(chunks[index + 1])
            yield steps, jax.device_get(metrics)

    def weights(self) -> Any:
        return self.compiled.weights(self.state, self.inputs)

    def finite(self) -> np.ndarray:
        return np.asarray(self.compiled.finite(self.state))


@jax.jit
def _index(tree: Any, run: Array) -> Any:
    return jax.tree.map(lambda leaf: leaf[run], tree)


def take_run(tree: Any, run: int) -> Any:
    """A copy of one run's part of a stacked pytree, on a single device."""
    return jax.device_put(_index(tree, run), jax.local_devices()[0])


def chunk_steps(start: int, stop: int, eval_every: int, longest: int) -> list[range]:
    """Cut steps into chunks that end at every evaluation and, but for the last, are equal."""
    length = next(n for n in range(min(longest, eval_every), 0, -1) if eval_every % n == 0)
    return [range(step, min(step + length, stop)) for step in range(start, stop, length)]
