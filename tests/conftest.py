import os
import socket
import tempfile
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import settings

# Set before JAX loads, and inherited by the commands that tests start.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"  # Tiny models spend their time compiling.
if metadata.version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it does not know.
    os.environ["XLA_FLAGS"] = (
        "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1 "
        "--xla_llvm_disable_expensive_passes=true"
    )
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
MIRROR = os.environ.pop("JAXSENT_DATA_MIRROR", None) or os.environ.get("JAXSENT_TEST_MIRROR")
if MIRROR:
    os.environ["JAXSENT_TEST_MIRROR"] = MIRROR  # For pytest-xdist's workers.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxsent-test-cache-")
    os.environ["JAXSENT_CACHE"] = _cache.name

LONG_FILES = "conformance", "real_data", "sweep", "benchmarks", "readme", "hosts"

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_device_by_default():
    """Four CPU devices exist for the tests that pass them in. All others see the first."""
    import jax

    from jaxsent import engine

    engine.use_compilation_cache()
    every = jax.local_devices()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax, "devices", lambda *_: every[:1])
        yield


@pytest.fixture(autouse=True)
def loopback_only(request, monkeypatch):
    if "online" in request.keywords:
        return
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"The test tried to reach {host}.")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture
def mirror(monkeypatch):
    if not MIRROR:
        pytest.skip("JAXSENT_DATA_MIRROR is not set")
    monkeypatch.setenv("JAXSENT_DATA_MIRROR", str(Path(MIRROR).resolve()))
    return Path(MIRROR)


def pytest_addoption(parser):
    parser.addoption("--online", action="store_true", help="Also run tests that download.")
    parser.addoption("--pods", action="store_true", help="Also run the long drills.")


def pytest_collection_modifyitems(config, items):
    # Or one worker would start a long file when the other had nearly finished.
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in LONG_FILES)
    for item in items:
        for mark in ("online", "pods"):
            if item.get_closest_marker(mark) and not config.getoption(f"--{mark}"):
                item.add_marker(pytest.mark.skip(reason=f"needs --{mark}"))


@pytest.fixture
def no_compilation(monkeypatch):
    """Fails the test if training gets as far as the device."""
    from jaxsent.engine import stack

    monkeypatch.setattr(stack, "compile_program", lambda *_: pytest.fail("Reached compilation."))


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A finished run on the sample. Tests that change it work on a copy."""
    import jaxsent

    folder = tmp_path_factory.mktemp("shared") / "run"
    jaxsent.fit("sample", out=folder, progress=False)
    return folder


@pytest.fixture(scope="session")
def tree_run(tmp_path_factory):
    import jaxsent
    from tests.helpers import write_trees

    folder = tmp_path_factory.mktemp("trees")
    keys = {"model.vectors": None, "model.dim": 8, "model.hidden": 16, "model.parser": "balanced"}
    keys |= {"train.epochs": 0, "train.min_steps": 256, "train.evaluations": 1, "data.binary": True}
    keys |= {"train.learning_rate": 0.03, "train.dropout": 0, "train.vector_dropout": 0}
    keys |= {"train.optimizer": "adam", "train.l2": 0}
    train = write_trees(folder / "train.txt", 200)
    return jaxsent.fit("tree_lstm", train=train, overrides=keys, out=folder / "run", progress=False)


@pytest.fixture(scope="session")
def model(run_folder):
    import jaxsent

    return jaxsent.load(run_folder)
