"""Sentence BLEU with static shapes, for rewards. It equals NLTK's with smoothing method 1."""

import jax.numpy as jnp
from jaxtyping import Array, Int, Scalar


def sentence_bleu(hypothesis: Int[Array, " steps"], reference: Int[Array, " length"]) -> Scalar:
    """From 0 to 1. Zeros pad both, and a negative id in the hypothesis matches nothing."""
    size, wanted = jnp.count_nonzero(hypothesis), jnp.count_nonzero(reference)

    def shifted(equal: Array, by: int) -> Array:
        return jnp.pad(equal, ((0, by), (0, by)))[by:, by:]

    crossed, own = ((hypothesis[:, None] == x) & (x > 0) for x in (reference, hypothesis))
    across, within, logs = crossed, own, []
    for n in range(4):
        across, within = across & shifted(crossed, n), within & shifted(own, n)
        # An n-gram matches while the reference has more of it than earlier positions have used.
        matches = (jnp.tril(within, -1).sum(axis=1) < across.sum(axis=1)).sum()
        logs.append(jnp.log(jnp.maximum(matches, 0.1) / jnp.maximum(size - n, 1)))
    brevity = jnp.minimum(0, 1 - wanted / jnp.maximum(size, 1))
    return jnp.where(crossed.any(), jnp.exp(sum(logs) / 4 + brevity), 0)
