"""Which runs train as one program, and which share a compilation."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import jax

from jaxsent.config import EngineConfig
from jaxsent.engine import devices as hardware
from jaxsent.engine import feeding, hosts
from jaxsent.engine.stack import Plan, Stack, chunk_steps
from jaxsent.engine.tracker import Tracker
from jaxsent.errors import UserError

# On a CPU, a compilation takes about as long as this many steps.
_COMPILE_STEPS = 50
# The rest is for fragmentation, evaluation and the odd batch that overflows its capacities.
_MEMORY_SHARE = 0.6


def stacks(
    trackers: Sequence[Tracker], config: EngineConfig, devices: Sequence[jax.Device]
) -> Iterator[tuple[list[Tracker], Stack]]:
    """Divide runs into stacks. Each is made only when asked for, since it takes device memory."""
    groups, plan = defaultdict(list), Plan.of(config)
    if plan.parallel == "pmap" and (plan.shard_state or jax.process_count() > 1):
        raise UserError(
            "engine.parallel=pmap gives each run a device of one host, so it cannot shard a state "
            "or use several hosts. Set engine.parallel=jit."
        )
    for tracker in trackers:
        groups[_signature(tracker)].append(tracker)
    for group in groups.values():
        size = min(config.stack or _stack_size(group, config, devices), len(group))
        size = min(size, len(devices)) if plan.parallel == "pmap" else size
        mesh = hardware.make_mesh(size, devices[:size] if plan.parallel == "pmap" else devices)
        own = {t: _capacities(t, mesh.shape["data"] * plan.accumulate) for t in group}
        for members in _similar(own) if size == 1 else [group]:
            capacities = feeding.union([own[tracker] for tracker in members])
            for start in range(0, len(members), size):
                part = members[start : start + size]
                yield part, Stack([(t.stage, t.seed) for t in part], mesh, capacities, plan)


def _capacities(tracker: Tracker, shards: int) -> feeding.Capacities:
    """A resumed run keeps its own. On another mesh, it keeps those that shape its state."""
    saved, stage = tracker.record.capacities, tracker.stage
    if saved is not None and (tracker.record.done or tracker.record.shards == shards):
        return saved
    fixed = {axis: saved[axis] for axis in feeding.sizes(stage.inputs)} if saved else {}
    return feeding.probe(stage, shards) | fixed


def _signature(tracker: Tracker) -> Hashable:
    """Equal for runs that can train as one program from here on."""
    stage, record = tracker.stage, tracker.record
    shapes = feeding.layout([stage.inputs, feeding.collate(stage, tracker.seed, 0, 1)])
    position = record.step, record.done, tuple((record.capacities or {}).items())
    return stage.program, stage.schedule.steps, stage.schedule.eval_every, shapes, position


def _similar(own: dict[Tracker, feeding.Capacities]) -> list[list[Tracker]]:
    """Runs that train in turn share capacities, unless the padding costs more than compiling."""
    stage = next(iter(own)).stage
    inputs, limit = feeding.sizes(stage.inputs), 1 + _COMPILE_STEPS / stage.schedule.steps

    def close(members: list[Tracker]) -> bool:
        largest = feeding.union([own[tracker] for tracker in members])
        axes = largest.keys() - inputs.keys()
        return all(largest[axis] <= limit * own[t][axis] for t in members for axis in axes)

    clusters: list[list[Tracker]] = []
    for tracker in own:
        if cluster := next((c for c in clusters if close([*c, tracker])), None):
            cluster.append(tracker)
        else:
            clusters.append([tracker])
    return clusters


def _stack_size(group: list[Tracker], config: EngineConfig, devices: Sequence[jax.Device]) -> int:
    """One run to a CPU device. An accelerator takes as many as fit, in stacks of even size."""
    device = next(own for own in devices if own.process_index == jax.process_index())
    memory = hardware.accelerator_memory(device)
    if memory is None or len(group) <= len(devices) or config.parallel == "pmap":
        return len(devices)
    capacities = feeding.union([feeding.probe(tracker.stage, 1) for tracker in group])
    schedule = group[0].stage.schedule
    one = Stack([(group[0].stage, 0)], hardware.make_mesh(1, [device]), capacities)
    needed = one.memory(chunk_steps(0, schedule.steps, schedule.eval_every, config.chunk)[0])
    fitting = max(min(hosts.gather(int(_MEMORY_SHARE * memory / needed))), 1) * len(devices)
    return -(-len(group) // -(-len(group) // fitting))
