"""Every registered method computes the same thing whatever its layout and hardware.

A method joins by having a shipped config of its name. Each of its stages is checked over the first
20 steps in float32.
"""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from jax.sharding import AbstractMesh

from jaxsent import api, engine, methods
from jaxsent.engine import feeding
from jaxsent.engine.devices import make_mesh
from jaxsent.engine.stack import Stack, compile_program
from tests.conforming import CONFIGS, OTHER, STEPS, start, write_data
from tests.helpers import (
    assert_close,
    assert_identical,
)

pytestmark = pytest.mark.parametrize("name", CONFIGS)


@pytest.fixture(autouse=True, scope="module")
def other_data(tmp_path_factory, tree_run):
    write_data(tmp_path_factory.mktemp("files"), tree_run.folder)


def watched(run, see, replies=None):
    """Pass each stage of `run` through `see`, and keep its result in `replies`."""

    def relay(generator):
        reply = None
        try:
            while True:
                reply = yield see(generator.send(reply))
                if replies is not None:
                    replies.append(reply)
        except StopIteration as stop:
            return stop.value

    run.generator = relay(run.generator)
    return run


@functools.cache
def alone(name):
    (run, config), results = start(name), []
    engine.train([watched(run, lambda stage: stage, results)], config.engine)
    assert run.error is None
    assert [stage["steps"] for stage in run.stages] == [STEPS] * len(results) != []
    return run, results


def outcome(run):
    return [stage["history"] for stage in run.stages], run.value.saved.weights


def assert_same(run, reference):
    assert_close(outcome(run), outcome(reference), atol=2e-5, rtol=1e-3)
    assert run.value.saved.files == reference.value.saved.files


def test_the_method_is_covered(name):
    assert api.resolve(name).method == name.removesuffix("_paper")
    assert set(methods.METHODS.built_in) <= {*CONFIGS, "antonyms", "linear", "aspect_svm"}


def test_stacking_sharding_and_extra_padding_change_nothing(name, monkeypatch):
    """Two runs on four devices, so that each run's batch is split in two."""
    reference, _ = alone(name)
    probe, initialise, layouts = feeding.probe, Stack.initialise, set()
    monkeypatch.setattr(feeding, "probe", lambda *a: {k: 2 * n + 3 for k, n in probe(*a).items()})
    monkeypatch.setattr(
        Stack,
        "initialise",
        lambda s: layouts.add((len(s.runs), s.mesh.shape["data"])) or initialise(s),
    )
    (other, config), (run, _) = start(name, OTHER), start(name)
    engine.train(
        [other, run], dataclasses.replace(config.engine, stack=2), devices=jax.local_devices()[:4]
    )
    assert layouts == {(2, 2)}
    assert_same(run, reference)
    assert outcome(other)[0] != outcome(run)[0]


def test_resuming_is_exact(name, tmp_path):
    def fragile(stage):
        scored = []

        def score(weights):
            scored.append(stage.name)
            if len(scored) == 3:
                raise KeyboardInterrupt
            return stage.score(weights)

        return dataclasses.replace(stage, score=score)

    # Each stage is interrupted once, at its third evaluation of four.
    reference, results = alone(name)
    for _ in results:
        run, config = start(name, folder=tmp_path)
        with pytest.raises(KeyboardInterrupt):
            engine.train([watched(run, fragile)], config.engine)
    run, config = start(name, folder=tmp_path)
    engine.train([watched(run, fragile)], config.engine)
    assert_identical(outcome(run), outcome(reference))


def test_steps_lower_for_a_tpu_pod(name):
    run, _ = start(name, {"engine.precision": "bfloat16", "train.batch_size": 128})
    runs, shards = 4, 64
    pod = AbstractMesh((runs, shards), ("runs", "data"))

    for result in [None, *alone(name)[1][:-1]]:
        stage = run.generator.send(result)
        capacities = feeding.probe(stage, 1)
        stack = Stack([(stage, 0)] * runs, make_mesh(1, jax.devices()), capacities)
        dealt = feeding.collate(stage, 0, 0, shards)
        capacities = feeding.fitting(capacities, feeding.sizes(dealt))
        batch = feeding.stack(dealt * runs, (runs, 1, shards), capacities)
        state = jax.eval_shape(stack.compiled.init, stack.inputs, stack.keys)
        given = state, stack.inputs, batch, stack.keys, np.zeros((runs, 1), np.int32)
        shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), given)
        advance = compile_program(stage.program, pod).advance
        exported = jax.export.export(advance, platforms=["tpu"])(*shapes)
        assert exported.nr_devices == 256
        assert "bf16" in exported.mlir_module()
