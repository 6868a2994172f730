"""What CAAE and MDAL share: GRUs over padded texts, and one stage of training."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxsent.data.dataset import TrainingData
from jaxsent.engine import compute_dtype
from jaxsent.methods.base import Saved, Training
from jaxsent.methods.rewrite import descent, rewriter
from jaxsent.methods.rewrite.batches import prepare
from jaxsent.methods.rewrite.layers import run


def initial(key: PRNGKeyArray, width: int, dim: int) -> Any:
    cell = nn.GRUCell(dim, recurrent_kernel_init=nn.initializers.lecun_normal())
    return cell.init(key, jnp.zeros(dim), jnp.zeros(width))["params"]


def step(params: Any, state: Float[Array, "rows dim"], x: Float[Array, "rows width"]) -> Any:
    return nn.GRUCell(state.shape[1], parent=None).apply({"params": params}, state, x)[1]


def read(
    params: Any,
    state: Float[Array, "rows dim"],
    inputs: Float[Array, "length rows width"],
    real: Bool[Array, "length rows"],
) -> Float[Array, "length rows dim"]:
    """Padding leaves the state as it is, so the last state is that after the last word."""

    def advance(state: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        state = jnp.where(item[1][:, None], step(params, state, item[0]), state)
        return state, state

    return jax.lax.scan(advance, state, (inputs, real))[1]


Build = Callable[[Any, int, str], Any]
"""(model config, vocabulary size, dtype) -> an objective that also has `rewrite`."""


def train(build: Build, config: Any, data: TrainingData) -> Training:
    vocabulary, sentences, dev = prepare(config.model, data)

    def score(params: Any) -> dict[str, float]:
        exact = build(config.model, len(vocabulary), "float32")
        same, other = (
            run(exact, "rewrite", params, dev.ids, wanted)[1][:, : dev.ids.shape[1]]
            for wanted in (dev.labels, 1 - dev.labels)
        )
        real = dev.ids > 0
        return {
            "rebuilt_words": float(np.mean((same == dev.ids)[real])),
            "changed_words": float(np.mean((same != other)[real])),
        }

    objective = build(config.model, len(vocabulary), compute_dtype(config.engine))
    settings = {name: own for name, own in vars(config.model).items() if isinstance(own, float)}
    stage = descent.stage(
        config.method, objective, sentences, config.train, score, None, settings=settings
    )
    saved = rewriter.saved(
        {"autoencoder": (yield stage).weights["autoencoder"]}, vocabulary, sentences
    )
    return (yield from rewriter.finish(config, data, saved, lambda *given: load(build, *given), {}))


def load(build: Build, config: Any, saved: Saved) -> rewriter.Rewriter:
    params = jax.device_put({"autoencoder": saved.weights["autoencoder"]})
    return rewriter.decoding(
        saved, config.model, lambda n: build(config.model, n, "float32"), params
    )
