"""Which rows a step draws, and how ragged arrays reach a few static shapes."""

import functools
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Int


@dataclass(frozen=True)
class Rows:
    """One shard of a batch. Rows that only fill it come last, and must carry no weight."""

    index: Int[np.ndarray, " rows"]
    """Row numbers in the stream."""
    real: Bool[np.ndarray, " rows"]
    slot: Int[np.ndarray, " rows"]
    """Positions in the whole batch, which key noise whatever the number of shards."""


def deal(index: Int[np.ndarray, " batch"], size: int, shards: int = 1) -> list[Rows]:
    """Fill a batch up to `size` and a multiple of `shards`, and cut it in order."""
    slot = np.arange(-(-size // shards) * shards, dtype=np.int32).reshape(shards, -1)
    filled = np.zeros(slot.size, int)
    filled[: len(index)] = index
    return [Rows(filled[part], part < len(index), part) for part in slot]


@dataclass(frozen=True, eq=False)
class Stream:
    """Endless batches of row numbers below `size`, reshuffled each epoch.

    An epoch leaves out a random remainder, so all batches are full. Given `lengths`, each batch
    takes one row from every length quantile. Rows stay equally likely, and batches hold nearly
    the same number of words, so that a packed batch needs little spare capacity.
    """

    size: int
    batch_size: int
    lengths: Int[np.ndarray, " size"] | None = None
    replace: bool = False
    """Draw each batch afresh, with replacement, instead."""

    @classmethod
    def of(cls, sampling: str, batch_size: int, lengths: Int[np.ndarray, " size"]) -> "Stream":
        """`sampling` is the config's `train.sampling`."""
        even = lengths if sampling == "even" else None
        return cls(len(lengths), batch_size, even, sampling == "replace")

    def draw(self, seed: int, name: str, step: int) -> Int[np.ndarray, " batch"]:
        """The rows of one step. Nothing but the step number marks the position in the data."""
        if self.replace:
            return _generator(seed, name, step).integers(self.size, size=self.batch_size)
        epoch, batch = divmod(step, max(self.size // self.batch_size, 1))
        return _epoch(self, seed, name, epoch)[batch]


def _generator(seed: int, name: str, number: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), number])


@functools.lru_cache(maxsize=8)
def _epoch(stream: Stream, seed: int, name: str, epoch: int) -> Int[np.ndarray, "steps batch"]:
    rng = _generator(seed, name, epoch)
    batch = min(stream.batch_size, stream.size)
    rows = rng.permutation(stream.size)[: stream.size // batch * batch]
    if stream.lengths is None:
        return rows.reshape(-1, batch)
    quantiles = rows[np.argsort(stream.lengths[rows], kind="stable")].reshape(batch, -1)
    return rng.permuted(rng.permuted(quantiles, axis=1).T, axis=1)


@dataclass(frozen=True, eq=False)
class Ragged:
    """An array whose leading axes vary in size, and on which trailing zeros have no effect.

    The engine pads each named axis to a capacity that all arrays with that name share.
    """

    array: np.ndarray
    axes: tuple[str, ...]

    def shape(self, capacities: Mapping[str, int]) -> tuple[int, ...]:
        return (*(capacities[axis] for axis in self.axes), *self.array.shape[len(self.axes) :])


def round_up(size: int, per_doubling: int) -> int:
    """The next rung of a ladder with `per_doubling` even rungs between powers of two."""
    rung = max((1 << max(size, 1).bit_length() - 1) // per_doubling, 8)
    return max(-(-size // rung), 1) * rung
