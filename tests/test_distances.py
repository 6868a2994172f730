import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from jaxsent.methods.domain import distances

RNG = np.random.default_rng(0)
SOURCE, TARGET = RNG.random((2, 6, 4), np.float32)
EVEN = np.full(6, 1 / 6, np.float32)


def plain_kl(source, target):
    a, b = source.mean(axis=0), target.mean(axis=0)
    return stats.entropy(a, b) + stats.entropy(b, a)


def plain_mmd(source, target):
    def kernel(a, b):
        return np.exp(-cdist(a, b, "sqeuclidean") / 2).mean()

    return kernel(source, source) + kernel(target, target) - 2 * kernel(source, target)


def plain_cmd(source, target):
    a, b = np.array([source, target]) / max(source.max(), target.max())
    gaps = [a.mean(0) - b.mean(0), *(stats.moment(a, k) - stats.moment(b, k) for k in range(2, 6))]
    return sum(map(np.linalg.norm, gaps))


@pytest.mark.parametrize(
    ("name", "plain"), [("kl", plain_kl), ("mmd", plain_mmd), ("cmd", plain_cmd)]
)
def test_a_distance_follows_its_formula_and_ignores_padding(name, plain):
    distance = jax.jit(jax.value_and_grad(distances.DISTANCES.get(name)))
    padded = [np.pad(x, ((0, 2), (0, 0)), constant_values=7) for x in (SOURCE, TARGET)]
    value, gradient = distance(*padded, *[np.pad(EVEN, (0, 2))] * 2)
    assert value == pytest.approx(plain(SOURCE, TARGET), rel=1e-4)
    assert np.abs(gradient[:6]).sum() > 0 == np.abs(gradient[6:]).sum()
    for same in (padded[0], np.zeros((8, 4), np.float32)):
        value, gradient = distance(same, same, *[np.pad(EVEN, (0, 2))] * 2)
        assert value == pytest.approx(0, abs=1e-6)
        assert np.isfinite(gradient).all()


@given(
    st.lists(st.integers(0, 2), min_size=6, max_size=6),
    st.lists(st.integers(0, 9), min_size=3, max_size=3),
)
def test_weights_give_each_predicted_class_its_share(predicted, mix):
    predicted, real = np.array([0, 1, 2, *predicted]), np.arange(9) < 7
    shares = np.add(mix, [1, 0, 0]) / (sum(mix) + 1)
    weights = distances.with_shares(predicted, real, shares)
    np.testing.assert_allclose(np.bincount(predicted, weights), shares, atol=1e-5)
    assert not weights[7:].any()


def test_weights_stay_even_when_the_batch_lacks_the_wanted_class():
    weights = distances.with_shares(jnp.zeros(4, int), jnp.ones(4, bool), jnp.array([0.0, 1.0]))
    np.testing.assert_allclose(weights, 0.25)


def test_with_matched_classes_a_skewed_target_is_no_distance_away():
    by_class = np.array([[3, 1, 1], [1, 3, 1]], np.float32)
    source, target = by_class[np.arange(20) % 2], by_class[(np.arange(20) > 1).astype(int)]
    even = np.full(20, 0.05, np.float32)
    weights = distances.with_shares(np.arange(20) % 2, even > 0, np.array([0.1, 0.9]))
    assert (
        distances.kl(source, target, weights, even) < distances.kl(source, target, even, even) / 500
    )
