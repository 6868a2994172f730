"""A method that takes no time to compile, for tests that start several processes.

It counts the rows that it is given, and fits their mean label with noise and momentum.
"""

import json
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxsent import engine
from jaxsent.config import Config
from jaxsent.data.batching import Ragged, Stream
from jaxsent.methods import Method, Saved, Trained


@dataclass(frozen=True)
class Counting:
    def init(self, inputs, key):
        return {"mean": jax.random.normal(key, (8,)), "speed": jnp.zeros(8), "rows": jnp.zeros(())}

    def step(self, state, inputs, batch, key):
        rows = batch["real"].sum()
        error = state["mean"] - batch["label"].sum() / rows + jax.random.normal(key, (8,))
        speed = 0.5 * state["speed"] + error
        after = {
            "mean": state["mean"] - inputs * speed,
            "speed": speed,
            "rows": state["rows"] + rows,
        }
        return after, {"loss": (error**2).mean()}

    def weights(self, state, inputs):
        return {"mean": state["mean"], "rows": state["rows"]}


def train(config, data):
    labels, pause = data.train.labels, float(os.environ.get("COUNTING_PAUSE", 0))

    def collate(drawn):
        rows = drawn["rows"]
        with Path(f"slots{jax.process_index()}.jsonl").open("a") as file:
            print(json.dumps(rows.slot.tolist()), file=file)
        time.sleep(pause)
        return {"label": Ragged(labels[rows.index[rows.real]], ("items",)), "real": rows.real}

    for name in ("first", "second"):
        if name == "second" and os.environ.get("COUNTING_STOPS") == str(jax.process_index()):
            signal.raise_signal(signal.SIGTERM)
        result = yield engine.Stage(
            name,
            Counting(),
            0.1,
            {"rows": Stream(len(labels), config.train.batch_size)},
            collate,
            engine.Schedule.of(config.train, len(labels)),
            lambda weights: {"spread": float(np.std(weights["mean"]))},
            None,
            probed_steps=1,
        )
    return Trained(Saved(result.weights), {"rows": float(result.weights["rows"])})


def load(config, saved):
    def classify(texts):
        time.sleep(float(os.environ.get("COUNTING_PAUSE", 0)))
        return np.array([[len(text) % 7 / 7, saved.weights["mean"][0]] for text in texts]), [
            ""
        ] * len(texts)

    return classify


METHOD = Method(Config, train, load)

if __name__ == "__main__":
    from jaxsent import cli, methods
    from jaxsent.api import bulk

    # A job in a shell's background inherits a deafness to Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    bulk.PART_ROWS = 5
    methods.METHODS.built_in["counting"] = "tests.counting:METHOD"
    cli.main()
