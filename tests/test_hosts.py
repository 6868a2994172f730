"""Several processes on loopback, signals and kills, with a method that compiles at once."""

import json
import signal
import time

import numpy as np
import pytest
import safetensors.numpy

from jaxsent.engine import hosts
from jaxsent.errors import UserError
from tests.helpers import assert_close, assert_identical, write_csv
from tests.hosts import finish, launch

COMMAND = "-m", "tests.counting"
KEYS = "counting", "data.train=train.csv", "data.test=test.csv", "train.batch_size=8"
KEYS += "train.epochs=0", "train.min_steps=48", "train.evaluations=2", "engine.chunk=4"
SLOW = {"COUNTING_PAUSE": "0.03"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the data, and the run of one process with one device."""
    folder = tmp_path_factory.mktemp("hosts")
    for name, count in (("train", 45), ("test", 37)):
        rows = ([f"{name} {'word ' * n}", n % 3 // 2] for n in range(count))
        write_csv(folder / f"{name}.csv", ["text", "label"], *rows)
    (done,) = finish(train(folder, "one", processes=1, devices=1))
    assert done.code == 0, done.err
    return folder


def train(folder, out, *keys, **options):
    return launch([*COMMAND, "train", *KEYS, *keys, "--out", out], folder, **options)


def outcome(run):
    metrics = json.loads((run / "metrics.json").read_bytes())
    weights = safetensors.numpy.load_file(run / "model" / "weights.safetensors")
    return [stage["history"] for stage in metrics["stages"]], metrics["test"]["accuracy"], weights


def wait_for(folder, pattern):
    deadline = time.monotonic() + 120
    while not any(folder.glob(pattern)):
        assert time.monotonic() < deadline, f"{pattern} never came."
        time.sleep(0.01)


def test_two_processes_take_disjoint_shards_and_give_one_processes_result(folder):
    for file in folder.glob("slots*"):
        file.unlink()
    first, second = finish(train(folder, "two", "engine.shard_state=true"))
    assert (first.code, second.code) == (0, 0), first.err + second.err
    assert ("on 37 rows" in first.out, "rows" in second.out + second.err) == (True, False)
    assert_close(outcome(folder / "two"), outcome(folder / "one"))
    assert outcome(folder / "two")[2]["rows"] == 48 * 8
    assert len(list((folder / "two" / "events" / "1-first").iterdir())) == 1
    # Each stage is probed first, on whole batches.
    slots = [(folder / f"slots{n}.jsonl").read_text().splitlines()[-48:] for n in range(2)]
    assert [set(own) for own in slots] == [{"[0, 1]", "[2, 3]"}, {"[4, 5]", "[6, 7]"}]


def test_sigterm_to_one_host_saves_on_all_and_the_run_resumes_on_other_devices(folder):
    """It comes between the stages, and takes effect after the next chunk."""
    first, second = finish(train(folder, "stopped", env={"COUNTING_STOPS": "1"}))
    assert (first.code, second.code, "Repeat the command" in first.err) == (143, 143, True), (
        first.err
    )
    (saved,) = (folder / "stopped" / "checkpoints" / "2-second").iterdir()
    (done,) = finish(train(folder, "stopped", processes=1, devices=3))
    assert f"second: resuming from step {saved.name}." in done.err
    assert_close(outcome(folder / "stopped"), outcome(folder / "one"))


@pytest.mark.pods
def test_when_a_host_dies_the_other_says_so_and_both_resume(folder):
    started = train(folder, "died", env=SLOW)
    wait_for(folder, "died/checkpoints/1-first/24")
    started[1].kill()
    first, _ = finish(started, seconds=60)
    assert (first.code, "another host has stopped" in first.err) == (1, True), first.err
    assert [own.code for own in finish(train(folder, "died"))] == [0, 0]
    assert_close(outcome(folder / "died"), outcome(folder / "one"))


@pytest.mark.pods
def test_kills_and_ctrl_c_end_in_the_same_weights_bit_for_bit(folder):
    moments = {"1-first/*tmp*": signal.SIGKILL, "1-first/32": signal.SIGINT}
    moments |= {"2-second/[0-9]": signal.SIGKILL}
    options = {"processes": 1, "devices": 1, "env": SLOW}
    for pattern, number in moments.items():
        started = train(folder, "killed", "engine.checkpoint_seconds=0", **options)
        wait_for(folder, f"killed/checkpoints/{pattern}")
        started[0].send_signal(number)
        assert finish(started)[0].code == {signal.SIGINT: 130}.get(number, -number)
    assert finish(train(folder, "killed", processes=1, devices=1))[0].code == 0
    assert_identical(outcome(folder / "killed"), outcome(folder / "one"))


@pytest.mark.pods
def test_a_folder_that_is_not_shared_is_refused_before_training(folder):
    (other := folder / "other").mkdir()
    for name in ("train.csv", "test.csv"):
        (other / name).write_bytes((folder / name).read_bytes())
    for done in finish(train(folder, "runs/apart", cwds=[folder, other])):
        assert (done.code, "Process 1 cannot see" in done.err) == (2, True), done.err
    assert not (folder / "runs").exists()


@pytest.mark.pods
def test_a_sweep_spreads_over_two_processes(folder):
    words = [*COMMAND, "sweep", *KEYS, "seed=0,1,2", "--out", "table"]
    first, second = finish(launch(words, folder))
    assert (first.code, "over 3 seeds" in first.out, "seeds" in second.out) == (0, True, False), (
        first.err
    )
    found = [outcome(run) for run in sorted((folder / "table").glob("*/"))]
    assert_close(found[0], outcome(folder / "one"))
    assert not np.allclose(found[1][2]["mean"], found[2][2]["mean"])


@pytest.mark.pods
def test_two_hosts_predict_each_row_once_and_in_order_after_a_kill(folder):
    for name, rows in {"a": range(3), "b": range(3, 60), "c": range(60, 71)}.items():
        write_csv(folder / f"new-{name}.csv", ["id", "text"], *([n, "x" * n] for n in rows))
    words = [*COMMAND, "predict", "one", "new-*.csv", "--out", "new-scored.csv"]
    started = launch(words, folder, processes=1, env={"COUNTING_PAUSE": "0.3"})
    wait_for(folder, ".new-scored.csv.parts/00000001-00000001.json")
    started[0].kill()
    finish(started)
    first, second = finish(launch(words, folder))
    assert (first.code, second.code, "new-a.csv" in first.err) == (0, 0, False), first.err
    lines = (folder / "new-scored.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", *map(str, range(71))]
    assert not list(folder.glob(".new-scored*"))


def test_nothing_is_contacted_unless_asked_and_loopback_binds_to_loopback(monkeypatch):
    calls = []
    monkeypatch.setattr("jax.distributed.initialize", lambda **options: calls.append(options))
    hosts.connect()
    assert calls == []
    hosts.connect(False, "127.0.0.1:1234", 2, 1)
    assert calls[0]["coordinator_bind_address"] == "127.0.0.1:1234"
    assert calls[0]["cluster_detection_method"] == "deactivate"
    for given in (("127.0.0.1", 2, 0), ("127.0.0.1:1", 2, 2), (None, 2, 0)):
        with pytest.raises(UserError, match="Give all of"):
            hosts.connect(False, *given)
