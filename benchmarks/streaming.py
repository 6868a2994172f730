"""Memory and waiting on a streamed corpus: `python -m benchmarks.streaming FOLDER --json FILE`.

HATN trains on made-up corpora of two sizes, each in a process of its own. FOLDER keeps them.
"""

import argparse
import multiprocessing
import resource
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax

from benchmarks import corpus
from jaxsent import api
from jaxsent.data import builtin, labels
from jaxsent.engine.stack import Stack
from jaxsent.files import write_json


def measure(name: str, steps: int) -> dict[str, float]:
    """The device waits for as long as collating the next chunk outlasts the present one."""
    collate, totals = Stack.batches, {"waited": 0.0, "spent": 0.0}

    def timed(stack: Stack, chunk: range) -> Any:
        ended: list[float] = []

        def watch() -> None:
            jax.block_until_ready(stack.state)
            ended.append(time.perf_counter())

        started = time.perf_counter()
        (watcher := threading.Thread(target=watch)).start()
        batches, ready = collate(stack, chunk), time.perf_counter()
        watcher.join()
        if chunk.start:
            totals["waited"] += max(ready - ended[0], 0)
            totals["spent"] += max(ready, ended[0]) - started
        return batches

    Stack.batches = timed  # type: ignore[method-assign, assignment]
    keys = {"data.name": name, "data.target": name, "model.vectors": None, "train.steps": steps}
    rows = api.fit("hatn", overrides=keys, progress=False).metrics["data"]["rows"]
    return {
        "streamed_rows": rows["train"],
        "peak_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10,
        "waiting_share": totals["waited"] / totals["spent"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--steps", type=int, default=256, help="In each stage.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    options = parser.parse_args()
    found, results = builtin.domain("amazon5", "kitchen", "").labelled(), []
    classes = labels.encode(found, labels.find_classes(found)).tolist()
    for size in options.sizes:
        if not (folder := options.folder / str(size)).exists():
            corpus.write(folder, {"train": corpus.varied(found.texts, classes, size)})
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            name = f"tfds:{folder / 'made_up' / '1.0.0'}"
            results.append(process.submit(measure, name, options.steps).result())
        print(size, results[-1])
    if options.json:
        write_json(options.json, {"corpora": results})


if __name__ == "__main__":
    main()
