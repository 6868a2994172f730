"""The host's side of a transformer under `absa`'s heads, for training and for prediction."""

import itertools
import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Bool, Int

from jaxsent.data import text
from jaxsent.data.batching import Ragged, Rows
from jaxsent.encoders.lanes import by_row
from jaxsent.encoders.transformer.pieces import width_for
from jaxsent.encoders.transformer.pretrained import Pretrained
from jaxsent.encoders.transformer.words import Words
from jaxsent.methods.aspect.tuned.objective import Grid


class Texts:
    """For training."""

    def __init__(self, model: Pretrained, texts: Sequence[str]) -> None:
        spans = [text.offsets(own, marks=True) for own in texts]
        self.words = Words(model, texts, [[start for start, _ in own] for own in spans])
        every = np.array([*itertools.chain(*spans)], int).reshape(-1, 2)
        kept = self.words.merge_shared()
        merged = np.stack([every[kept, 0], every[np.roll(kept, -1), 1]], axis=1)
        # Verdicts keep this, and a method would keep every state alive with it.
        self.offsets = np.split(merged, self.words.bounds[1:-1]).__getitem__
        self.lengths = self.words.lengths
        self._width = width_for(int(self.words.pieces.lengths.max()))

    def notes(self) -> list[str]:
        return self.words.model.splitter.notes(self.words.pieces)

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Grid:
        packed, places = self.words.collate(Rows(index, real, index), self._width)
        return Grid(places, packed)


class States(Texts):
    """For prediction. The encoder runs at once, on texts packed as suits it."""

    def __init__(self, model: Pretrained, weights: Any, texts: Sequence[str]) -> None:
        super().__init__(model, texts)
        self._states = self.words.states(weights)

    def collate(self, index: Int[np.ndarray, " rows"], real: Bool[np.ndarray, " rows"]) -> Grid:
        states = self._states[text.spans(self.words.bounds, index[real])]
        places = by_row("length", self.lengths[index] * real, np.arange(len(states)))
        return Grid(places, Ragged(states, ("words",)))


class Encoding:
    """Makes `States`. A thread's last are kept, so finding and judging share one pass."""

    def __init__(self, model: Pretrained, weights: Any) -> None:
        self._model, self._weights, self._last = model, jax.device_put(weights), threading.local()

    def __call__(self, texts: Sequence[str]) -> States:
        if getattr(self._last, "texts", None) != list(texts):
            self._last.__dict__.clear()
            self._last.states = States(self._model, self._weights, texts)
            self._last.texts = list(texts)
        return self._last.states
