from dataclasses import astuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jaxsent.data.batching import Stream, deal, round_up


@given(st.integers(1, 200), st.integers(1, 30), st.booleans(), st.integers(0, 5))
def test_an_epoch_repeats_no_row_and_needs_no_history(size, batch, by_length, epoch):
    def stream():
        return Stream(size, batch, np.arange(size) % 7 if by_length else None)

    per_epoch, first = max(size // batch, 1), stream()
    steps = range(epoch * per_epoch, (epoch + 1) * per_epoch)
    rows = np.concatenate([first.draw(3, "a", step) for step in steps])
    assert len(set(rows)) == len(rows) == per_epoch * min(batch, size)
    np.testing.assert_array_equal(stream().draw(3, "a", steps[-1]), first.draw(3, "a", steps[-1]))


def test_seeds_streams_and_epochs_shuffle_apart():
    stream = Stream(100, 50)
    draws = [(0, "a", 0), (1, "a", 0), (0, "b", 0), (0, "a", 2)]
    assert len({tuple(stream.draw(*draw)) for draw in draws}) == 4


def test_length_quantiles_even_out_batches_and_favour_no_row():
    lengths = np.random.default_rng(0).integers(1, 300, 203)
    plain, even = (
        np.array([stream.draw(0, "a", step) for step in range(3000)])
        for stream in (Stream(203, 20), Stream(203, 20, lengths))
    )
    assert lengths[even].sum(axis=1).std() < lengths[plain].sum(axis=1).std() / 5
    np.testing.assert_allclose(np.bincount(even.ravel()), 3000 * 20 / 203, rtol=0.04)
    assert lengths[even].mean(axis=0).std() < 5  # No position in the batch is kept for long rows.


@given(st.integers(1, 40), st.integers(0, 5), st.integers(1, 9))
def test_dealing_keeps_order_and_pads_at_the_end(rows, spare, shards):
    index = np.arange(rows) + 100
    dealt, real, slot = map(
        np.concatenate, zip(*map(astuple, deal(index, rows + spare, shards)), strict=True)
    )
    assert dealt[:rows].tolist() == index.tolist()
    assert real.tolist() == (slot < rows).tolist()
    assert slot.tolist() == list(range(len(slot)))


@given(st.integers(0, 10**7))
def test_capacities_are_tight_and_stable(size):
    capacity = round_up(size, 16)
    assert size <= capacity <= size * 17 / 16 + 8
    assert round_up(capacity, 16) == capacity


def test_sampling_with_replacement_is_uniform_and_repeats_rows():
    draws = np.array([Stream(10, 8, replace=True).draw(0, "a", step) for step in range(2000)])
    np.testing.assert_allclose(np.bincount(draws.ravel()), 1600, rtol=0.08)
    assert np.mean([len(set(draw)) for draw in draws]) < 6
