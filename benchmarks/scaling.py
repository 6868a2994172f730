"""An estimate of scaling to a pod: `python -m benchmarks.scaling [CASE...] --json FILE`.

Each step is compiled for 256 simulated devices, with the shipped batch on each. Nothing is run.
"""

import argparse
import math
import re
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.cases import CASES, Run
from jaxsent.engine import feeding
from jaxsent.engine.devices import make_mesh
from jaxsent.engine.measuring import product_flops
from jaxsent.engine.stack import Stack, compile_program
from jaxsent.files import write_json

CHIPS = 256
# Assumed, and not measured: a tenth of a TPU v5e's bfloat16 peak, and one link's rate.
FLOPS, BYTES, LATENCY = 19.7e12, 45e9, 20e-6
_KINDS = "all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute"
_COLLECTIVE = re.compile(rf" = (.*?) ({_KINDS})(?:-start)?\((.*)")
_ARRAY = re.compile(r"([a-z]+)(\d*)\[([\d,]*)\]")


def collectives(text: str) -> dict[str, float]:
    """From compiled HLO. A ring passes an all-reduce's bytes twice."""
    sent, count = 0.0, 0
    for shapes, kind, _ in _COLLECTIVE.findall(text):
        sizes = (
            int(bits or 8) / 8 * math.prod(map(int, filter(None, dims.split(","))))
            for _, bits, dims in _ARRAY.findall(shapes)
        )
        sent, count = sent + sum(sizes) * (1 + (kind == "all-reduce")), count + 1
    return {"collective_bytes": sent, "collectives": count}


def estimate(run: Run) -> dict[str, float]:
    stage, devices = run.stage, jax.devices()
    one = Stack([(stage, 0)], make_mesh(1, devices[:1]), capacities := feeding.probe(stage, 1))
    state = jax.eval_shape(one.compiled.init, one.inputs, one.keys)
    batch = feeding.stack(feeding.collate(stage, 0, 0, 1), (1, 1, 1), capacities)

    def shapes(shards: int) -> Any:
        wide = jax.tree.map(lambda x: np.broadcast_to(x, (1, 1, shards, *x.shape[3:])), batch)
        given = state, one.inputs, wide, one.keys, np.zeros((1, 1), np.int32)
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), given)

    work = product_flops(one.compiled.advance.trace(*shapes(1)).jaxpr.jaxpr)
    pod = compile_program(stage.program, make_mesh(1, devices)).advance
    found = collectives(pod.lower(*shapes(CHIPS)).compile().as_text())
    talk = found["collective_bytes"] / BYTES + found["collectives"] * LATENCY
    return {"flops": work, **found, "efficiency": work / FLOPS / (work / FLOPS + talk)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        metavar="CASE",
        default=["hatn", "acan", "atae_lstm", "cycled_rl", "tree_lstm", "autoencoder"],
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", CHIPS)
    results = {}
    for name in options.cases:
        results[name] = estimate(CASES[name].runs({})[0])
        print(name, results[name], flush=True)
    if options.json:
        write_json(options.json, {"estimates": results})


if __name__ == "__main__":
    main()
