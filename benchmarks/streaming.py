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
    """The device waits for as long as readying the next chunk outlasts the present one."""
    advance, batches, totals = Stack.advance, Stack.batches, {"waited": 0.0, "spent": 0.0}
    moments: dict[str, float] = {}

    def watched(stack: Stack, chunks: Any) -> Any:
        launch = stack.compiled.advance

        def launched(*given: Any) -> Any:
            moments["launched"], (state, metrics) = time.perf_counter(), launch(*given)

            def watch() -> None:
                jax.block_until_ready(metrics)
                moments["ended"] = time.perf_counter()

            watchers.append(threading.Thread(target=watch))
            watchers[-1].start()
            return state, metrics

        watchers.clear()
        stack.compiled = stack.compiled._replace(advance=launched)
        return advance(stack, chunks)

    def timed(stack: Stack, chunk: range, collated: Any = None) -> Any:
        found, ready = batches(stack, chunk, collated), time.perf_counter()
        # The first chunk compiles.
        if len(watchers) > 1:
            watchers[-1].join()
            totals["waited"] += max(ready - moments["ended"], 0)
            totals["spent"] += max(ready, moments["ended"]) - moments["launched"]
        return found

    watchers: list[threading.Thread] = []
    Stack.advance, Stack.batches = watched, timed  # type: ignore[method-assign, assignment]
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
