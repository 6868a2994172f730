import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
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


matching = jax.jit(distances.matching_classes)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 9), min_size=3, max_size=3), st.floats(0.01, 50))
def test_weights_give_the_source_the_targets_mix_of_classes(mix, scale):
    labels, real, shares = np.arange(32) % 3, np.arange(32) < 30, np.array(mix) / sum(mix)
    weights = matching(scale * np.eye(3)[labels], real, scale * shares)
    np.testing.assert_allclose(np.bincount(labels, weights), shares, atol=0.03)
    assert not weights[30:].any()


@pytest.mark.parametrize("goal", [[0, 0], [0, 100]])
def test_weights_stay_finite_when_no_mix_will_do(goal):
    weights = matching(jnp.zeros((4, 2)), jnp.ones(4, bool), jnp.array(goal, float))
    np.testing.assert_allclose(weights, 0.25)


def test_with_matched_classes_a_skewed_target_is_no_distance_away():
    by_class = np.array([[3, 1, 1], [1, 3, 1]], np.float32)
    source, target = by_class[np.arange(20) % 2], by_class[(np.arange(20) > 1).astype(int)]
    even = np.full(20, 0.05, np.float32)
    weights = matching(source[:, :2], even > 0, target[:, :2].mean(axis=0))
    assert (
        distances.kl(source, target, weights, even) < distances.kl(source, target, even, even) / 500
    )
