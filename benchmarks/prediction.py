"""`jaxsent predict` as a user runs it: `python -m benchmarks.prediction RUN [FORMAT]...`.

The rows are Amazon reviews of all five domains, each with a word of its own. The figures go to
`benchmarks/results/prediction.json`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks import corpus
from jaxsent.api.job import environment
from jaxsent.data import builtin, tables
from jaxsent.files import write_json

SIZES, REPEATS = (20_000, 200_000), 5


def command(*words: Any) -> dict[str, float]:
    """Time and peak memory, start-up included. Compilations count even if the cache has them."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(
            [sys.executable, "-m", "jaxsent", *map(str, words)],
            stdout=subprocess.DEVNULL,
            stderr=log,
            env=os.environ | {"JAX_LOG_COMPILES": "1"},
        )
        # A child's own record of its peak starts from this process's size.
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        seconds = time.perf_counter() - started
        log.seek(0)
        if (said := log.read().decode()) and process.returncode:
            sys.exit(said[-2000:])
    return {
        "seconds": round(seconds, 2),
        "peak_mib": peak >> 20,
        "compilations": said.count("Compiling "),
    }


def median_seconds(*words: Any) -> float:
    return statistics.median(command(*words)["seconds"] for _ in range(REPEATS))


def measure(run: str, formats: list[str], folder: Path) -> dict[str, Any]:
    domains = (builtin.domain("amazon5", name, "") for name in builtin.domains("amazon5"))
    texts = [text for domain in domains for text in domain.labelled().texts]

    def written(count: int, suffix: str) -> Path:
        drawn = corpus.varied(texts, [0] * len(texts), count)
        rows = [[f"{number:07}", text] for number, (text, _) in enumerate(drawn)]
        tables.write(tables.Table("", ["id", "text"], rows, []), path := folder / f"in.{suffix}")
        return path

    found: dict[str, Any] = {
        "mean_words": round(statistics.fmean(len(text.split()) for text in texts)),
        "help_seconds": median_seconds("--help"),
        "one_row_seconds": median_seconds("predict", run, written(1, "csv")),
        "files": [],
    }
    command("predict", run, written(SIZES[0], "csv"))  # This fills the compilation cache.
    for suffix in formats:
        for count in SIZES:
            own = command("predict", run, written(count, suffix), "--out", folder / f"out.{suffix}")
            rate = round(count / own["seconds"])
            found["files"].append({"format": suffix, "rows": count, "rows_a_second": rate, **own})
            print(found["files"][-1], flush=True)
    return found | environment()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(sys.argv[1], sys.argv[2:] or ["csv", "parquet", "xlsx"], Path(scratch))
    write_json(Path(__file__).with_name("results") / "prediction.json", results)
