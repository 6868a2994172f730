import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.nn import losses, noise, updates
from jaxsent.nn.adagrad import Adagrad
from jaxsent.nn.reversal import reverse_gradient
from jaxsent.nn.segments import segment_softmax
from jaxsent.nn.updates import DenseMomentum, SparseAdam, SparseSgd, Weights, clip_each
from tests.helpers import assert_close

KEY = jax.random.key(0)


@pytest.mark.parametrize("strength", [0.0, 0.1, 2.0])
def test_reversal_is_the_identity_with_a_scaled_negative_gradient(strength):
    x = jnp.array([1.0, -2.0])
    np.testing.assert_array_equal(reverse_gradient(x, strength), x)
    gradient = jax.jit(jax.grad(lambda x, s: (reverse_gradient(x, s) ** 2).sum()))(x, strength)
    np.testing.assert_allclose(gradient, -strength * 2 * x)


@given(
    st.lists(
        st.tuples(st.floats(-1e4, 1e4, width=32), st.booleans(), st.integers(0, 3)),
        min_size=9,
        max_size=9,
    )
)
def test_segment_softmax_matches_a_softmax_per_segment(items):
    scores, mask, segment = map(jnp.array, zip(*items, strict=True))
    weights = segment_softmax(scores, mask, segment, 4)
    expected = sum(jax.nn.softmax(scores, where=mask & (segment == s)) for s in range(4))
    np.testing.assert_allclose(weights, expected, atol=1e-6, equal_nan=False)
    gradient = jax.grad(lambda x: segment_softmax(x, mask, segment, 4) @ jnp.arange(9.0))(scores)
    assert jnp.isfinite(gradient).all()
    assert not gradient[~mask].any()


def test_masked_rows_carry_no_loss():
    logits, labels = jax.random.normal(KEY, (4, 3)), jnp.array([0, 2, 1, 1])
    expected = optax.softmax_cross_entropy_with_integer_labels(logits[:2], labels[:2]).mean()
    assert losses.cross_entropy(logits, labels, jnp.arange(4) < 2) == pytest.approx(expected)
    assert losses.cross_entropy(logits, labels, jnp.zeros(4, bool)) == 0


def test_dropout_follows_the_row_and_keeps_the_mean():
    ones = jnp.ones((3, 4000))
    dropped = noise.dropout(KEY, ones, jnp.array([5, 7, 9]), 0.25)
    np.testing.assert_array_equal(
        noise.dropout(KEY, ones[:2], jnp.array([9, 5]), 0.25), dropped[::-2]
    )
    assert (dropped[0] != dropped[1]).any()
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert dropped.mean() == pytest.approx(1, abs=0.03)


def test_each_tensor_is_clipped_on_its_own():
    clipped, _ = clip_each(1.0).update([jnp.array([3.0, 4.0]), jnp.array([0.5]), jnp.zeros(2)], ())
    assert_close(clipped, [np.array([0.6, 0.8]), np.array([0.5]), np.zeros(2)])


def objective(network, rows):
    return jnp.sin(rows @ network["w"]).sum(), None


@pytest.mark.parametrize(
    ("optimizer", "network_rule", "table_rule"),
    [
        (SparseAdam(clip=1e9), optax.adam(0.1), optax.sgd(0.5)),
        (SparseSgd(momentum=0.9), optax.sgd(0.1, 0.9, nesterov=True), optax.sgd(0.5)),
        (Adagrad(table=False), optax.adagrad(0.1, 0.0, 1e-12), optax.sgd(0.5)),
        (DenseMomentum(clip=1e9, noise=0.0), optax.sgd(0.1, 0.9), optax.sgd(0.5, 0.9)),
    ],
)
def test_updates_match_optax_on_the_whole_table(optimizer, network_rule, table_rule):
    weights = expected = Weights({"w": jnp.ones(3)}, jax.random.normal(KEY, (6, 3)))
    reference = optax.partition({"n": network_rule, "t": table_rule}, Weights("n", "t"))
    state, reference_state = optimizer.init(weights), reference.init(weights)
    # Two shards, which hold some of the same rows.
    for ids in jnp.array([[[1, 2], [2, 4]], [[3, 1], [5, 3]], [[2, 4], [4, 2]]]):
        found, _ = updates.gradients(objective, weights, ids)
        weights, state = optimizer.update(weights, state, found, (0.1, 0.5), KEY)
        gradients = jax.grad(lambda w, ids: objective(w.network, w.table[ids])[0])(expected, ids)
        changes, reference_state = reference.update(gradients, reference_state)
        expected = optax.apply_updates(expected, changes)
    assert_close(weights, expected)


def test_plain_sgd_clips_the_network_and_the_rows_together():
    weights, rule = Weights(jnp.zeros(1), jnp.zeros((2, 1))), SparseSgd(clip=1.0)
    found = updates.Gradients(jnp.array([3.0]), jnp.array([1]), jnp.array([[4.0]]))
    after, _ = rule.update(weights, rule.init(weights), found, (1.0, 1.0), KEY)
    assert_close(after, Weights(np.array([-0.6]), np.array([[0], [-0.8]])))


def test_gradient_noise_reaches_every_row_but_padding():
    optimizer, weights = (
        DenseMomentum(40.0, 0.001),
        Weights({"w": jnp.zeros(50)}, jnp.zeros((200, 50))),
    )
    found, _ = updates.gradients(objective, weights, jnp.ones((1, 1), int))
    (_, table), _ = optimizer.update(weights, optimizer.init(weights), found, (1.0, 1.0), KEY)
    assert not table[0].any()
    assert table[1:].std() == pytest.approx(0.001, rel=0.05)


@pytest.mark.parametrize("vocabulary", [7, 40])
def test_shards_rows_merge_into_the_whole_tables_gradient(vocabulary):
    """Twelve rows are summed as a whole table of 7, and as distinct rows of one of 40."""
    ids = np.array([[1, 2, 3, 0], [2, 6, 0, 0], [6, 2, 5, 1]])
    rows = np.random.default_rng(0).normal(size=(3, 4, 2)).astype(np.float32) * (ids > 0)[..., None]
    expected, found = np.zeros((2, vocabulary, 2))
    np.add.at(expected, ids, rows)
    distinct, merged = updates.merge_rows(jnp.asarray(ids), jnp.asarray(rows), vocabulary)
    found[np.asarray(distinct)] = merged
    np.testing.assert_allclose(found, expected, atol=1e-6)
