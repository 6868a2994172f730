"""The long drills: `python -m pytest --pods tests/test_pods.py` takes about half an hour."""

import functools
import json
import signal
import time

import numpy as np
import pytest

from tests.conforming import CONFIGS
from tests.helpers import SAMPLE, arguments, assert_close
from tests.hosts import finish, launch

pytestmark = pytest.mark.pods
# Processes, devices in each, runs, and keys.
LAYOUTS = {
    "one": (1, 1, 7, {}),
    "four": (1, 4, 1, {}),
    "hosts": (2, 2, 1, {}),
    "eight": (1, 8, 7, {}),
    "pmap": (1, 2, 2, {"engine.parallel": "pmap"}),
    "thrifty": (1, 2, 1, {"engine.shard_state": True, "engine.accumulate": 2}),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tree_run):
    @functools.cache
    def train(layout):
        (processes, devices, runs, keys), folder = LAYOUTS[layout], tmp_path_factory.mktemp(layout)
        words = ["-m", "tests.conforming", tree_run.folder, json.dumps(keys), runs]
        return folder, finish(launch(words, folder, processes, devices), seconds=1800)

    def found(layout, name):
        folder, outcomes = train(layout)
        assert not any(own.code for own in outcomes), outcomes[0].err[-3000:]
        return json.loads((folder / "found0.json").read_bytes())[name]

    return found


@pytest.mark.parametrize("name", CONFIGS)
@pytest.mark.parametrize("layout", list(LAYOUTS)[1:])
def test_every_layout_gives_the_losses_of_one_device(layout, name, trained):
    runs = list(zip(trained(layout, name)["losses"], trained("one", name)["losses"], strict=False))
    if name == "acan" and len(runs) > 5:
        # Seed 5 meets a tie. One device takes its other side too, if the last bits of the first
        # embeddings are changed.
        assert_close(*runs.pop(5), atol=0.02)
    assert_close(*zip(*runs, strict=True), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", CONFIGS)
def test_four_devices_each_do_less_of_the_work(name, trained):
    """Every device repeats the update, and the paper's adds noise to the whole table."""
    shares = np.divide(trained("four", name)["flops"], trained("one", name)["flops"])
    assert shares.max() < (0.8 if name == "hatn_paper" else 0.6)


def test_twenty_kills_end_in_the_weights_of_an_unbroken_run(tmp_path):
    keys = SAMPLE | {"model.vectors": None, "model.dim": 8, "train.batch_size": 4}
    keys |= {
        "train.epochs": 0,
        "train.min_steps": 320,
        "train.evaluations": 10,
        "train.patience": 10,
    }
    keys |= {"engine.chunk": 8, "engine.checkpoint_seconds": 0}
    rng, places = np.random.default_rng(0), []

    def begin(out):
        return launch(
            ["-m", "jaxsent.train", "hatn", *arguments(keys), "--out", out], tmp_path, 1, 1
        )

    def saved():
        return set(tmp_path.glob("broken/checkpoints/*/*"))

    assert finish(begin("whole"))[0].code == 0
    for _ in range(20):
        before, (process,), wanted = saved(), begin("broken"), rng.integers(2, 12)
        # Each checkpoint shows twice: while it is written, and once it is whole.
        seen = set()
        while len(seen := seen | (saved() - before)) < wanted and process.poll() is None:
            time.sleep(0.002)
        time.sleep(rng.random() * 0.05)
        process.kill()
        assert finish([process])[0].code == -signal.SIGKILL
        places.append(
            (max(own.parent.name for own in saved()), any("tmp" in own.name for own in saved()))
        )
    assert [len(set(own)) for own in zip(*places, strict=True)] == [2, 2]
    assert finish(begin("broken"))[0].code == 0
    whole, broken = (
        tmp_path / name / "model" / "weights.safetensors" for name in ("whole", "broken")
    )
    assert whole.read_bytes() == broken.read_bytes()
