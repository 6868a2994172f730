"""Several runs of one program on the mesh: `vmap` over runs of a `scan` over steps."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Int

from jaxsent.config import EngineConfig
from jaxsent.engine import feeding, hosts
from jaxsent.engine.stage import Metrics, Program, Stage
from jaxsent.nn.mapping import map_leading, micro_batches

_BY_RUN, _BY_RUN_AND_SHARD = P("runs"), P("runs", None, "data")


class Plan(NamedTuple):
    """The settings that change how a step is carried out, and not what it computes."""

    parallel: str = "jit"
    shard_state: bool = False
    accumulate: int = 1

    @classmethod
    def of(cls, config: EngineConfig) -> "Plan":
        return cls(config.parallel, config.shard_state, config.accumulate)


def _split(shape: tuple[int, ...], mesh: Mesh, plan: Plan) -> P:
    """Under `shard_state`, the longest axis of one run's array that the data axis divides."""
    fitting = [axis for axis, size in enumerate(shape) if size % mesh.shape["data"] == 0]
    if not (plan.shard_state and fitting):
        return P()
    return P(*[None] * max(fitting, key=shape.__getitem__), "data")


class Compiled(NamedTuple):
    """A program's functions over a leading axis of runs."""

    init: Any
    advance: Any
    weights: Any
    finite: Any


@functools.lru_cache(maxsize=32)
def compile_program(program: Program, mesh: Mesh, plan: Plan = Plan()) -> Compiled:  # noqa: B008
    def placed(state: Any, *leading: str) -> Any:
        def place(leaf: Array) -> Array:
            spec = P(*leading, *_split(leaf.shape[len(leading) :], mesh, plan))
            return jax.lax.with_sharding_constraint(leaf, NamedSharding(mesh, spec))

        return jax.tree.map(place, state)

    def init(inputs: Any, key: Array) -> Any:
        return program.init(inputs, jax.random.fold_in(key, 0))

    def advance(
        state: Any, inputs: Any, batches: Any, key: Array, steps: Int[Array, " steps"]
    ) -> tuple[Any, Metrics]:
        def step(state: Any, item: tuple[Any, Array]) -> tuple[Any, Metrics]:
            batch, number = item
            with micro_batches(plan.accumulate):
                state, metrics = program.step(
                    state, inputs, batch, jax.random.fold_in(key, number + 1)
                )
            return placed(state) if plan.shard_state else state, metrics

        return jax.lax.scan(step, state, (batches, steps))

    def finite(state: Any) -> Array:
        return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()

    if plan.parallel == "pmap":
        mapped = functools.partial(jax.pmap, axis_name="runs", devices=list(mesh.devices.flat))
        return Compiled(
            mapped(init), mapped(advance, donate_argnums=0), mapped(program.weights), mapped(finite)
        )

    def advance_all(state: Any, *rest: Any) -> tuple[Any, Metrics]:
        state, metrics = map_leading(advance)(placed(state, "runs"), *rest)
        return placed(state, "runs"), metrics

    runs, batches, whole = (NamedSharding(mesh, own) for own in (_BY_RUN, _BY_RUN_AND_SHARD, P()))
    return Compiled(
        jax.jit(lambda *given: placed(map_leading(init)(*given), "runs"), in_shardings=runs),
        jax.jit(
            advance_all,
            in_shardings=(None, runs, batches, runs, runs),
            out_shardings=(None, whole),
            donate_argnums=0,
        ),
        jax.jit(map_leading(program.weights), out_shardings=runs),
        jax.jit(map_leading(finite), out_shardings=whole),
    )


@functools.lru_cache(maxsize=32)
def _taker(mesh: Mesh) -> Callable[[Any, int], Any]:
    def take(tree: Any, run: Array) -> Any:
        return jax.tree.map(lambda leaf: leaf[run], tree)

    return jax.jit(take, out_shardings=NamedSharding(mesh, P()))


class Stack:
    """The device state of runs that share a program, capacities and step number."""

    def __init__(
        self,
        runs: Sequence[tuple[Stage, int]],
        mesh: Mesh,
        capacities: feeding.Capacities,
        plan: Plan = Plan(),  # noqa: B008
    ) -> None:
        """`runs` pairs each stage with its seed."""
        self.mesh, self.capacities, self.plan = mesh, capacities, plan
        self.shards = mesh.shape["data"] * plan.accumulate
        self.compiled = compile_program(runs[0][0].program, mesh, plan)
        # Copies of the last run fill the mesh, and are never read.
        self.spare = -len(runs) % mesh.shape["runs"]
        self.runs = self._fill(runs)
        # The runs and shards that this process's devices hold lie within these.
        rows, columns = np.nonzero(np.isin(mesh.device_ids, [own.id for own in mesh.local_devices]))
        per_row = len(self.runs) // mesh.shape["runs"]
        self._own_runs = range(rows.min() * per_row, (rows.max() + 1) * per_row)
        self._own_shards = range(
            columns.min() * plan.accumulate, (columns.max() + 1) * plan.accumulate
        )
        self.inputs = self._by_run([stage.inputs for stage, _ in self.runs])
        self.keys = self._by_run([np.asarray(jax.random.PRNGKey(seed)) for _, seed in self.runs])
        self.state: Any = None

    def _fill(self, items: Sequence[Any]) -> list[Any]:
        return [*items, *[items[-1]] * self.spare]

    def _put(self, own: np.ndarray, spec: P, shards: bool = False) -> Array:
        """A global array, from this process's runs of it and, for a batch, its shards."""
        shape, first = (
            [len(self.runs), *own.shape[1:]],
            [self._own_runs.start] + [0] * (own.ndim - 1),
        )
        if shards:
            shape[2], first[2] = self.shards, self._own_shards.start

        def part(index: Any) -> np.ndarray:
            bounds = (cut.indices(size)[:2] for cut, size in zip(index, shape, strict=True))
            return own[tuple(slice(a - n, b - n) for (a, b), n in zip(bounds, first, strict=True))]

        return jax.make_array_from_callback(tuple(shape), NamedSharding(self.mesh, spec), part)

    def _by_run(self, trees: Sequence[Any], plan: Plan = Plan()) -> Any:  # noqa: B008
        own = feeding.stack(
            [trees[run] for run in self._own_runs], (len(self._own_runs),), self.capacities
        )
        return jax.tree.map(
            lambda leaf: self._put(leaf, P("runs", *_split(leaf.shape[1:], self.mesh, plan))), own
        )

    def initialise(self) -> None:
        self.state = self.compiled.init(self.inputs, self.keys)

    def restore(self, states: Sequence[Any]) -> None:
        self.state = self._by_run(self._fill(states), self.plan)

    def shapes(self) -> dict[str, Any]:
        """The shapes of one run's state and weights."""
        state = jax.eval_shape(self.compiled.init, self.inputs, self.keys)
        both = {"state": state, "best": jax.eval_shape(self.compiled.weights, state, self.inputs)}
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), both)

    def _collated(self, steps: range) -> list[Any]:
        """A process collates only what its own devices need."""
        return [
            shard
            for stage, seed in map(self.runs.__getitem__, self._own_runs)
            for step in steps
            for shard in feeding.collate(stage, seed, step, self.shards, self._own_shards)
        ]

    def batches(self, steps: range, collated: list[Any] | None = None) -> Any:
        """The batches of `steps` on the devices, with axes [runs, steps, shards, ...]."""
        trees = collated or self._collated(steps)
        capacities = feeding.fitting(
            self.capacities, feeding.union(hosts.gather(feeding.sizes(trees)))
        )
        own = feeding.stack(
            trees, (len(self._own_runs), len(steps), len(self._own_shards)), capacities
        )
        return jax.tree.map(lambda leaf: self._put(leaf, _BY_RUN_AND_SHARD, shards=True), own)

    def _numbers(self, steps: range) -> Int[Array, "runs steps"]:
        return self._by_run([np.array(steps, np.int32)] * len(self.runs))

    def traced(self, steps: range) -> Any:
        """The training of such a chunk, ready to lower and compile."""
        state = jax.eval_shape(self.compiled.init, self.inputs, self.keys)
        given = state, self.inputs, self.batches(steps), self.keys, self._numbers(steps)
        return self.compiled.advance.trace(*given)

    def memory(self, steps: range) -> int:
        """The device bytes that training in such chunks takes, by the compiler's account."""
        used = self.traced(steps).lower().compile().memory_analysis()
        # The arguments count twice, to cover the next batches and the best weights.
        return 2 * used.argument_size_in_bytes + used.temp_size_in_bytes

    def advance(self, chunks: Sequence[range]) -> Iterator[tuple[range, dict[str, np.ndarray]]]:
        """Train chunk by chunk, yielding each one's metrics as [runs, steps] arrays."""
        with contextlib.closing(feeding.ahead(self._collated, chunks)) as collated:
            # Hosts exchange capacities in `batches`, so that stays on this thread.
            ready = map(self.batches, chunks, collated)
            batches = next(ready, None)
            for steps in chunks:
                self.state, metrics = self.compiled.advance(
                    self.state, self.inputs, batches, self.keys, self._numbers(steps)
                )
                batches = next(ready, None)
                yield steps, jax.device_get(metrics)

    def weights(self) -> Any:
        return self.compiled.weights(self.state, self.inputs)

    def finite(self) -> np.ndarray:
        return np.asarray(self.compiled.finite(self.state))

    def take(self, tree: Any, run: int) -> Any:
        """A copy of one run's part of a stacked pytree, on one device of each process."""
        whole = _taker(self.mesh)(tree, run)
        return jax.tree.map(lambda leaf: leaf.addressable_data(0), whole)


def chunk_steps(start: int, stop: int, eval_every: int, longest: int) -> list[range]:
    """Cut steps into chunks that end at every evaluation and, but for the last, are equal."""
    length = next(n for n in range(min(longest, eval_every), 0, -1) if eval_every % n == 0)
    # A run that was saved under another `engine.chunk` starts with a short one.
    firsts = range(start - start % length, stop, length)
    return [range(max(step, start), min(step + length, stop)) for step in firsts]
