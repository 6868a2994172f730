"""Which runs train as one program, and which share a compilation."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import jax

from jaxsent.config import EngineConfig
from jaxsent.engine import devices as hardware
from jaxsent.engine import feeding
from jaxsent.engine.stack import Stack, chunk_steps
from jaxsent.engine.tracker import Tracker

# On a CPU, a compilation takes about as long as this many steps.
_COMPILE_STEPS = 50
# The rest is for fragmentation, evaluation and the odd batch that overflows its capacities.
_MEMORY_SHARE = 0.6


def stacks(
    trackers: Sequence[Tracker], config: EngineConfig, devices: Sequence[jax.Device]
) -> Iterator[tuple[list[Tracker], Stack]]:
    """Divide runs into stacks. Each is made only when asked for, since it takes device memory."""
    groups = defaultdict(list)
    for tracker in trackers:
        groups[_signature(tracker)].append(tracker)
    for group in groups.values():
        size = min(config.stack or _stack_size(group, config, devices), len(group))
        mesh = hardware.make_mesh(size, devices)
        own = {t: t.record.capacities or feeding.probe(t.stage, mesh.shape["data"]) for t in group}
        for members in _similar(own) if size == 1 else [group]:
            capacities = feeding.union([own[tracker] for tracker in members])
            for start in range(0, len(members), size):
                part = members[start : start + size]
                yield part, Stack([(t.stage, t.seed) for t in part], mesh, capacities)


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
    memory = hardware.accelerator_memory(devices[0])
    if memory is None or len(group) <= len(devices):
        return len(devices)
    capacities = feeding.union([feeding.probe(tracker.stage, 1) for tracker in group])
    schedule = group[0].stage.schedule
    one = Stack([(group[0].stage, 0)], hardware.make_mesh(1, devices[:1]), capacities)
    needed = one.memory(chunk_steps(0, schedule.steps, schedule.eval_every, config.chunk)[0])
    fitting = max(int(_MEMORY_SHARE * memory / needed), 1) * len(devices)
    return -(-len(group) // -(-len(group) // fitting))
