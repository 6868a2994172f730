"""The engine, driven by a method that is nothing but a least-squares fit."""

import dataclasses
import resource
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent import engine
from jaxsent.config import EngineConfig, TrainConfig
from jaxsent.data.batching import Ragged, Stream
from jaxsent.engine import feeding
from jaxsent.engine.checkpoints import Checkpoints
from jaxsent.engine.devices import make_mesh
from jaxsent.engine.grouping import stacks
from jaxsent.engine.stack import Stack, chunk_steps
from jaxsent.engine.tracker import Tracker
from jaxsent.errors import UserError
from tests.helpers import assert_close, assert_identical

EAGER = EngineConfig(checkpoint_seconds=0)
VALUES = np.linspace(1, 3, 22, dtype=np.float32)


@dataclass(frozen=True)
class Mean:
    def init(self, inputs, key):
        return {"mean": jax.random.normal(key), "step": jnp.zeros((), int)}

    def step(self, state, inputs, batch, key):
        step = state["step"] + 1
        error = (state["mean"] - batch["value"]).sum(where=batch["real"]) / batch["real"].sum()
        spike = jnp.where(step == inputs["break_at"], jnp.nan, 0)
        poison = jnp.where(step == inputs["poison_at"], jnp.nan, 0)
        state = {"mean": state["mean"] - inputs["rate"] * error + spike + poison, "step": step}
        return state, {"loss": error**2 + spike, "fit_loss": error**2, "spike_loss": spike}

    def weights(self, state, inputs):
        return {"mean": state["mean"]}


def stage(steps=12, eval_every=2, patience=99, goal=2.0, **inputs):
    return engine.Stage(
        name="fit",
        program=Mean(),
        inputs={"rate": 0.2, "break_at": 0, "poison_at": 0} | inputs,
        streams={"rows": Stream(len(VALUES), 6)},
        collate=lambda rows: {"value": VALUES[rows["rows"].index], "real": rows["rows"].real},
        schedule=engine.Schedule(steps, eval_every, patience),
        score=lambda weights: {"distance": abs(float(weights["mean"]) - goal)},
        select="-distance",
    )


def run(*stages, seed=0, folder=None):
    def method():
        results = []
        for each in stages:
            results.append((yield each))
        return results

    return engine.Run(method(), seed, folder)


def trained(*stages, config=EAGER, **options):
    one = run(*stages, **options)
    engine.train([one], config)
    return one


def test_scanned_chunks_match_a_plain_loop():
    plain, key = stage(), jax.random.PRNGKey(0)
    state = plain.program.init(plain.inputs, jax.random.fold_in(key, 0))
    for step in range(12):
        (batch,) = feeding.collate(plain, 0, step, 1)
        state, _ = plain.program.step(state, plain.inputs, batch, key)
    for chunk in (1, 5, 32):
        (result,) = trained(stage(eval_every=12), config=EngineConfig(chunk=chunk)).value
        assert_close(result.weights["mean"], state["mean"])


def test_early_stopping_returns_the_best_weights_and_not_the_last():
    one = trained(stage(steps=100, patience=3, goal=1.7))
    (summary,), (result,) = one.stages, one.value
    distances = [entry["dev"]["distance"] for entry in summary["history"]]
    assert summary["steps"] == result.step + 3 * 2 < 100
    assert abs(float(result.weights["mean"]) - 1.7) == min(distances) < distances[-1]


def test_a_nan_loss_names_its_step_and_term_and_keeps_the_checkpoint(tmp_path):
    one = trained(stage(break_at=3), folder=tmp_path)
    kept = tmp_path / "checkpoints" / "1-fit" / "2"
    assert "spike_loss stopped being finite at step 3" in str(one.error)
    assert str(kept) in str(one.error)
    # The checkpoint is good: with the fault gone, it leads to the weights of a clean run.
    resumed = trained(stage(), folder=tmp_path)
    assert_identical(resumed.value[0].weights, trained(stage()).value[0].weights)


def test_nan_weights_under_a_finite_loss_are_never_saved(tmp_path):
    one = trained(stage(poison_at=4), folder=tmp_path)
    assert "weights stopped being finite by step 4" in str(one.error)
    assert [path.name for path in (tmp_path / "checkpoints" / "1-fit").iterdir()] == ["2"]


@pytest.mark.parametrize("devices", [1, 4])
def test_stacked_runs_stop_and_fail_on_their_own(devices):
    settings = [{"goal": 1.7, "patience": 1}, {"break_at": 5}, {"rate": 0.05}]
    runs = [run(stage(steps=30, **own), seed=seed) for seed, own in enumerate(settings)]
    engine.train(runs, EngineConfig(stack=3), devices=jax.local_devices()[:devices])
    assert "step 5" in str(runs[1].error)
    for seed in (0, 2):
        reference = trained(stage(steps=30, **settings[seed]), seed=seed)
        assert_close(runs[seed].stages[0]["history"], reference.stages[0]["history"])
    assert runs[0].stages[0]["steps"] < runs[2].stages[0]["steps"] == 30


def test_a_finished_stage_is_not_trained_again(tmp_path):
    first = trained(stage(), stage(rate=0.1), folder=tmp_path)
    unscorable = dataclasses.replace(stage(), score=None)
    again = trained(unscorable, unscorable, folder=tmp_path)
    assert again.stages == first.stages
    assert_identical([r.weights for r in again.value], [r.weights for r in first.value])


def test_a_damaged_checkpoint_gives_way_to_the_one_before_or_is_named(tmp_path):
    trained(stage(), folder=tmp_path)

    def damage(pattern):
        for path in (tmp_path / "checkpoints" / "1-fit").glob(f"{pattern}/best/**/*"):
            if path.is_file():
                path.write_bytes(b"")

    damage("12")
    again = trained(stage(), folder=tmp_path)
    assert_identical(again.value[0].weights, trained(stage()).value[0].weights)
    damage("*")
    with pytest.raises(UserError, match=r"1-fit/12 is damaged"):
        trained(stage(), folder=tmp_path)


def test_a_full_disk_loses_no_earlier_checkpoint(tmp_path):
    saver, limits = Checkpoints(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    arrays = {"state": {"w": np.random.default_rng(0).random(100_000)}}
    saver.save(1, arrays, {"step": 1})
    saver.close()
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        (saver := Checkpoints(tmp_path)).save(2, arrays, {"step": 2})
        with pytest.raises(OSError, match="Could not save a checkpoint"):
            saver.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Checkpoints(tmp_path).record() == {"step": 1}


@pytest.mark.parametrize(
    "options", [{"parallel": "pmap"}, {"shard_state": True}, {"accumulate": 2}]
)
def test_each_way_of_running_gives_the_plain_result_and_resumes(options, tmp_path):
    def runs(**settings):
        return [run(stage(**settings), seed=seed, folder=tmp_path / str(seed)) for seed in range(2)]

    config = dataclasses.replace(EAGER, stack=2, **options)
    for found in (runs(break_at=7), runs()):
        engine.train(found, config, devices=jax.local_devices()[:4])
    assert_close(found[1].stages[0]["history"], trained(stage(), seed=1).stages[0]["history"])


def test_the_profiler_writes_a_trace(tmp_path):
    trained(stage(), config=EngineConfig(profile=str(tmp_path)))
    assert len(list(tmp_path.rglob("*.xplane.pb"))) == 1


def test_events_hold_the_curves(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    history = trained(stage(), folder=tmp_path).stages[0]["history"]
    (file,) = (tmp_path / "events" / "1-fit").iterdir()
    data, logged = file.read_bytes(), {}
    while data:  # A record is its length, a checksum, the event and another checksum.
        length = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        logged |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    for entry in history:
        assert logged["dev/distance", entry["step"]] == pytest.approx(entry["dev"]["distance"])
        assert logged["train/loss", entry["step"]] == pytest.approx(entry["train"]["loss"])


def test_progress_shows_the_rate_and_the_time_left(capsys, monkeypatch):
    monkeypatch.setattr("jaxsent.engine.progress._SECONDS_BETWEEN_LINES", 0)
    engine.train([run(stage())], EAGER, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert all(part in err for part in ("fit: step 12/12", "rows/s", "left", "dev distance"))


def test_the_state_is_donated():
    stack = Stack([(stage(), 0)], make_mesh(1, jax.devices()), {})
    stack.initialise()
    before = stack.state["mean"]
    list(stack.advance([range(2)]))
    assert before.is_deleted()


def test_a_batch_that_overflows_loses_nothing():
    def collate(rows):
        values = np.repeat(VALUES[rows["rows"].index], 20)
        return {"value": Ragged(values, ("items",)), "real": Ragged(values > 0, ("items",))}

    stack = Stack(
        [(dataclasses.replace(stage(), collate=collate), 0)],
        make_mesh(1, jax.devices()),
        {"items": 8},
    )
    assert stack.batches(range(3))["real"].sum() == 3 * 6 * 20


@pytest.mark.parametrize(("runs", "shape"), [(1, (1, 4)), (2, (2, 2)), (3, (4, 1)), (9, (4, 1))])
def test_runs_fill_the_mesh_first(runs, shape):
    assert make_mesh(runs, jax.local_devices()).devices.shape == shape


@given(
    st.integers(1, 9000), st.integers(1, 20), st.none() | st.integers(1, 300), st.integers(1, 40)
)
def test_chunks_cover_a_schedule_and_meet_every_evaluation(rows, evaluations, cap, longest):
    schedule = engine.Schedule.of(TrainConfig(epochs=2, evaluations=evaluations, steps=cap), rows)
    chunks = chunk_steps(0, schedule.steps, schedule.eval_every, longest)
    assert [step for chunk in chunks for step in chunk] == list(range(schedule.steps))
    assert set(range(0, schedule.steps, schedule.eval_every)) <= {chunk.start for chunk in chunks}
    assert max(map(len, chunks)) <= longest
    resumed = chunk_steps(1, schedule.steps + 1, schedule.eval_every, longest)
    assert {chunk.start for chunk in chunks[1:]} <= {chunk.start for chunk in resumed}
    assert len(set(map(len, chunks))) <= 2
    assert schedule.steps <= (cap or schedule.steps)


def test_accelerators_compute_in_bfloat16(monkeypatch):
    assert engine.compute_dtype(EngineConfig()) == "float32"
    monkeypatch.setattr(jax, "devices", lambda: [type("Device", (), {"platform": "gpu"})])
    assert engine.compute_dtype(EngineConfig()) == "bfloat16"
    assert engine.compute_dtype(EngineConfig(precision="float32")) == "float32"


def test_with_no_score_to_select_by_the_last_weights_are_kept():
    (result,) = trained(dataclasses.replace(stage(patience=1, goal=-9), select=None)).value
    assert result.step == 12


def ragged(repeats, steps):
    def collate(rows):
        values = np.repeat(VALUES[rows["rows"].index], repeats)
        return {"value": Ragged(values, ("items",)), "real": Ragged(values > 0, ("items",))}

    return Tracker(dataclasses.replace(stage(steps=steps), collate=collate), 0, 1, None)


@pytest.mark.parametrize(("steps", "compilations"), [(20, 1), (400, 2)])
def test_runs_on_a_cpu_share_shapes_unless_padding_costs_more(steps, compilations):
    found = list(stacks([ragged(n, steps) for n in (100, 200, 104)], EAGER, jax.devices()))
    assert [len(members) for members, _ in found] == [1, 1, 1]
    assert len({stack.capacities["items"] for _, stack in found}) == compilations


def test_an_accelerator_takes_even_stacks_that_fit_its_memory(monkeypatch):
    trackers = [ragged(100, 12) for _ in range(10)]
    needed = next(stacks(trackers, EAGER, jax.devices()))[1].memory(range(2))
    assert needed > 2 * 600 * 4
    for runs, sizes in ((0, [1] * 10), (7, [4, 4, 2]), (15, [5, 5]), (99, [10])):
        monkeypatch.setattr(
            "jaxsent.engine.devices.accelerator_memory", lambda _, runs=runs: runs * needed
        )
        assert [len(members) for members, _ in stacks(trackers, EAGER, jax.devices())] == sizes
