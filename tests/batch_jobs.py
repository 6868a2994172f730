"""A model as a batch job uses it."""

import multiprocessing
import pickle
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import jaxsent


def _work(pickled, folder, texts, options):
    def refuse(event, details):
        assert event not in ("socket.connect", "socket.getaddrinfo"), details

    sys.addaudithook(refuse)
    warnings.filterwarnings("error", ".*cache")
    models = [pickle.loads(pickled), *[jaxsent.load(folder, device="cpu", batch_size=1)] * 3]
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda model: model.predict(texts, **options), models))


def check_batch_job(folder, texts, scratch, **options):
    """Threads of a spawned worker, which has no network, no caches and no home to write in."""
    expected = jaxsent.load(folder).predict(texts, **options)
    pickled = pickle.dumps(jaxsent.load(folder, device="cpu", batch_size=1))
    (home := scratch / "home").touch()  # Not even root can make a folder in a file.
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME", "JAXSENT_CACHE"):
            patch.setenv(name, str(home))
        patch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            found = pool.submit(_work, pickled, folder, texts, options).result()
    assert found == [[pytest.approx(record, abs=1e-4) for record in expected]] * 4
