"""Throughput beside PyTorch: `python -m benchmarks.throughput [CASE...] --json FILE`.

Each side has a process of its own. Several compile at once, and then they are timed one after
another, on the same batches. Times include sampling and collation.
"""

import argparse
import contextlib
import importlib.util
import multiprocessing
import os
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from importlib import metadata
from pathlib import Path
from typing import Any

from benchmarks import sides
from benchmarks.cases import ALONE, CASES
from jaxsent import api
from jaxsent.config import loading
from jaxsent.errors import UserError
from jaxsent.files import write_json

_ROLES = "parity", "jaxsent", "eager", "compiled"
_GAP, _DISAGREEMENT = 0.01, 0.05


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _rows(name: str, found: dict[str, Any], timings: list[Any]) -> Iterator[dict[str, Any]]:
    """One for each size."""
    parity = found["parity"]
    if parity["gap"] >= max(_GAP, parity["yardstick"]) or parity["disagreement"] > _DISAGREEMENT:
        raise ValueError(f"The two sides of {name} do not compute the same: {parity}.")
    for size in dict.fromkeys(size for size, _, _ in timings):
        every = {side: own for one, side, own in timings if one == size}
        rate, ours = every["jaxsent"]["steps_per_second"], every["jaxsent"]
        ratios = {s: rate / own["steps_per_second"] for s, own in every.items() if own is not ours}
        best = min(CASES[name].rivals, key=ratios.__getitem__)
        yield {
            "case": name,
            "size": size,
            "peer": f"PyTorch {metadata.version('torch')}, {best}",
            "ratio": ratios[best],
            "ratios": ratios,
            "examples_per_second": rate * ours["rows"],
            "tokens_per_second": rate * ours["tokens"],
            "share_of_limit": rate * ours["flops"] / ours["limit"] if "limit" in ours else None,
            "parity": parity,
            "sides": every,
            **found["jaxsent"],
        }


def _wave(names: list[str], options: argparse.Namespace) -> Iterator[dict[str, Any] | None]:
    """The rows of cases that compile together, and None for a case that fails."""
    keys = loading.parse(options.set)
    with contextlib.ExitStack() as held:
        workers = {(n, role): held.enter_context(_process()) for n in names for role in _ROLES}
        prepared: dict[tuple[str, str], Future[Any]] = {}
        for (name, role), worker in workers.items():
            sizes = {sides.USUAL: dict[str, Any]()} | ({} if options.usual else CASES[name].sizes)
            given = name, role, {size: own | keys for size, own in sizes.items()}
            prepared[name, role] = worker.submit(sides.prepare, *given)
            if role == "parity":
                prepared[name, role].add_done_callback(lambda _, own=worker: own.shutdown(False))  # type: ignore[misc]
            if not options.together:
                wait(prepared.values())
        wait(prepared.values())
        for name in names:
            print(f"Timing {name}.", file=sys.stderr)
            try:
                found = {role: prepared[name, role].result() for role in _ROLES}
                timed = (
                    workers[name, r].submit(sides.measure, options.seconds) for r in _ROLES[1:]
                )
                yield from _rows(name, found, [own for some in timed for own in some.result()])
            except UserError:
                raise
            except Exception:  # One case's failure should not cost the others' results.
                traceback.print_exc()
                yield None


def _alone(name: str, options: argparse.Namespace) -> dict[str, Any]:
    keys = ALONE[name] | loading.parse(options.set)
    with _process() as worker:
        return {"case": name} | worker.submit(
            api.benchmark, name, keys, seconds=options.seconds
        ).result()


def main() -> None:
    parser, every = argparse.ArgumentParser(description=__doc__), [*CASES, *ALONE]
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of: {', '.join(every)}.")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    parser.add_argument("--seconds", type=float, default=6, help="Time spent on each figure.")
    parser.add_argument("--usual", action="store_true", help="Leave out other batches and texts.")
    parser.add_argument(
        "--together", type=int, default=0, metavar="N", help="Cases that compile at once."
    )
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="Config keys.")
    options = parser.parse_args()
    if unknown := set(names := options.cases or every) - set(every):
        parser.error(f"there is no case {unknown.pop()}; choose from {', '.join(every)}")
    if not importlib.util.find_spec("torch"):
        parser.error("PyTorch is missing; install jaxsent's benchmark extra")
    # JAX would otherwise take most of a GPU's memory from the other sides.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    paired, size = [name for name in names if name in CASES], max(options.together, 1)
    waves = (_wave(paired[n : n + size], options) for n in range(0, len(paired), size))
    alone = (_alone(name, options) for name in names if name in ALONE)
    rows, failed = [], False
    try:
        for row in (row for some in (*waves, alone) for row in some):
            failed |= row is None
            rows += [row] if row else []
            if row and "ratio" in row:
                pace = 1000 / row["sides"]["jaxsent"]["steps_per_second"]
                print(
                    f"{row['case']}, {row['size']}: {pace:.2f} ms, {row['ratio']:.2f}x", row["peer"]
                )
            if options.json:
                write_json(options.json, {"cases": rows})
    except UserError as error:
        parser.error(str(error))
    sys.exit(failed)


if __name__ == "__main__":
    main()
