"""`jaxsent benchmark`, and what it counts. No test depends on how long anything takes."""

import json

import jax
import jax.numpy as jnp
import pytest

from jaxsent.engine import feeding, measuring
from jaxsent.nn.products import product
from tests.helpers import SAMPLE, TINY, arguments, assert_close, command


def test_the_command_times_every_stage_and_prediction_and_writes_nothing(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    words = "benchmark", "hatn", *arguments(SAMPLE | TINY), "--seconds", 0.01
    code, out, err = command(capsys, *words, "--json", "--runs", 2)
    found = json.loads(out)
    assert (code, len(found["stages"]), list(tmp_path.iterdir())) == (0, 2, []), err
    for stage in found["stages"]:
        assert stage["rows_per_second"] == pytest.approx(12 * stage["steps_per_second"])
        assert min(stage["flops"], stage["step_mib"], stage["share_of_limit"]) > 0
    assert "| prediction" in command(capsys, *words).out
    assert command(capsys, "benchmark", "hatn", "--runs", 0).code == 2


def test_products_are_counted_through_loops_and_gradients():
    def loss(kernel, x):
        return jax.lax.scan(lambda h, _: (jnp.tanh(h @ kernel), None), x, length=7)[0].sum()

    given = jnp.ones((5, 5)), jnp.ones((3, 5))
    counts = (jax.make_jaxpr(own)(*given).jaxpr for own in (loss, jax.grad(loss)))
    assert [*map(measuring.product_flops, counts)] == [7 * 2 * 3 * 25 * n for n in (1, 3)]


def test_a_half_precision_product_has_half_precision_gradients():
    left, right = jax.random.normal(jax.random.key(0), (2, 8, 8))

    def gradient(dtype):
        return jax.grad(lambda a, b: jnp.sin(product(a, b, dtype)).sum(), (0, 1))

    assert_close(*(gradient(own)(left, right) for own in ("bfloat16", "float32")), atol=0.15)
    lines = jax.jit(gradient("bfloat16")).lower(left, right).as_text().splitlines()
    assert [line.count("xbf16>") for line in lines if "dot_general" in line] == [2, 2, 2]


def test_work_done_ahead_keeps_its_order_its_errors_and_its_bound():
    made = []
    results = feeding.ahead(lambda n: made.append(n) or 6 // (3 - n), range(100))
    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(made) <= 6


def test_half_precision_gradients_are_the_same_when_stacked_and_sharded():
    left, right = jax.random.normal(jax.random.key(0), (2, 4, 8, 8))
    gradient = jax.grad(lambda a, b: jnp.sin(product(a, b, "bfloat16")).sum(), (0, 1))
    spread = jax.NamedSharding(jax.sharding.Mesh(jax.local_devices()[:4], ("runs",)), jax.P("runs"))
    found = jax.jit(jax.vmap(gradient), in_shardings=spread)(left, right)
    assert_close([own[3] for own in found], [*gradient(left[3], right[3])], atol=0.02)
