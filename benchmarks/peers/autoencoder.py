"""The paragraph autoencoders in PyTorch, with one layer in each stack, on cuDNN or oneDNN."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

from benchmarks.peers.supervised import Supervised
from jaxsent.data.rewriting.words import END, PAD, START
from jaxsent.data.text import ranks, spans, starts
from jaxsent.encoders.paragraph_layout import END_OF_SENTENCE
from jaxsent.metrics.reconstruction import OUTPUT_LIMIT


def attend(
    top: Tensor, keys: Tensor, memory: Tensor, absent: Tensor, kernel: Tensor, score: Tensor
) -> Tensor:
    scores = torch.tanh(keys + (top @ kernel)[:, None]) @ score
    return (scores.masked_fill(absent, -torch.inf).softmax(1)[..., None] * memory).sum(1)


def entropy(tops: Tensor, output: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(torch.addmm(bias, tops, output), targets, reduction="sum")


@functools.cache
def _compiled() -> tuple[Any, Any]:
    """`torch.compile` does not enter `nn.LSTM`, so it takes the parts around it."""
    return torch.compile(attend, dynamic=True), torch.compile(entropy, dynamic=True)


def _padded(values: np.ndarray, lengths: np.ndarray, reverse: bool) -> np.ndarray:
    grid, place = np.zeros((len(lengths), lengths.max()), np.int64), ranks(lengths)
    place = (lengths - 1).repeat(lengths) - place if reverse else place
    grid[np.arange(len(lengths)).repeat(lengths), place] = values
    return grid


class Peer(Supervised):
    """The decoder takes a sentence at a time, of the rows that have one, padded to the longest.

    Only real tokens meet the output layer. With `packed`, the encoders take a `PackedSequence`.
    """

    def __init__(
        self,
        task: Any,
        stage: Any,
        seed: int,
        weights: Any,
        device: str,
        *,
        compiled: bool,
        packed: bool,
    ) -> None:
        (config, self.tokens), self.packed = task, packed
        super().__init__(config, stage, seed, weights, device)
        self.kind = config.model.kind
        names = [name.removesuffix("_0_input") for name in self.params if name.endswith("_0_input")]
        self.stacks = {name: self.lstm(f"{name}_0_") for name in names}
        self.attend: Any = _compiled()[0] if compiled else attend
        self.entropy: Any = _compiled()[1] if compiled else entropy
        self.autocast = stage.program.network.encoder.dtype == "bfloat16"
        self.ready()

    def read(self, name: str, x: Tensor, lengths: np.ndarray, whole: bool) -> tuple[Tensor, ...]:
        """Every h, the last h, and with `whole` the last c, which only packing can give."""
        if not (self.packed or whole):
            states = self.stacks[name](x)[0]
            return states, states[torch.arange(len(x)), self.tensor(lengths - 1)]
        states, last = self.stacks[name](
            rnn.pack_padded_sequence(x, torch.from_numpy(lengths), True, False)
        )
        return rnn.pad_packed_sequence(states, True)[0], last[0][0], last[1][0]

    def encode(self, index: np.ndarray) -> tuple[Any, ...]:
        """Of the rows in the order of their numbers of sentences, the most first."""
        tokens, p, flat = self.tokens, self.params, self.kind == "standard"
        counts = tokens.paragraph_bounds[index + 1] - tokens.paragraph_bounds[index]
        order = np.argsort(-counts, kind="stable")
        counts, sentences = counts[order], spans(tokens.paragraph_bounds, index[order])
        lengths = tokens.sentence_bounds[sentences + 1] - tokens.sentence_bounds[sentences]
        ids = tokens.ids[spans(tokens.sentence_bounds, sentences)]
        vectors, word = self.vectors(ids, 0)

        def embedded(word: np.ndarray, lengths: np.ndarray, reverse: bool) -> Tensor:
            return functional.embedding(self.tensor(_padded(word, lengths, reverse)), vectors)

        _, *state = self.read("encoder.words", embedded(word, lengths, True), lengths, flat)
        if not flat:
            x = state[0][self.tensor(_padded(np.arange(len(lengths)), counts, True))]
            memory, *state = self.read("encoder.sentences", x, counts, True)
        attention = None
        if self.kind == "attention":
            by_key, by_query = p["decoder.attention"].chunk(2)
            absent = self.tensor(np.arange(counts[0]) >= counts[:, None])
            attention = memory @ by_key, memory, absent, by_query, p["decoder.score"]
        return state, attention, order, counts, lengths, ids, word, embedded

    def open_sentence(self, x: Tensor, state: list[Tensor], attention: Any) -> list[Tensor]:
        """For as many of the first rows as `x` has."""
        state = [part[: len(x)] for part in state]
        if attention:
            own = (part[: len(x)] for part in attention[:3])
            x = torch.cat([x, self.attend(state[0], *own, *attention[3:])], 1)
        return [*torch.lstm_cell(x, state, *self.stacks["decoder.sentences"].parameters())]

    def predict(self, index: np.ndarray) -> Tensor:
        """Greedy decoding, for a hierarchical model. It stops when every row has ended."""
        words, attention, order, *_ = self.encode(index)
        p, sentences, written = self.params, words, []
        limit = self.tensor((OUTPUT_LIMIT * self.tokens.lengths[index[order]]).astype(int).clip(1))
        bias, ended = (
            p["bias"].clone(),
            torch.zeros(len(index), dtype=torch.bool, device=self.device),
        )
        bias[[PAD, START]] = -torch.inf
        for step in range(int(limit.max())):
            logits = torch.addmm(bias, words[0], p["output"])
            if not step:
                logits[:, [END, END_OF_SENTENCE]] = -torch.inf
            word = logits.argmax(1)
            ended |= (word == END) | (step >= limit)
            written.append(word.masked_fill(ended, PAD))
            if step % 8 == 7 and ended.all():
                break
            words = torch.lstm_cell(
                self.table[word], words, *self.stacks["decoder.words"].parameters()
            )
            opened, closes = (
                self.open_sentence(words[0], sentences, attention),
                (word == END_OF_SENTENCE)[:, None],
            )
            words, sentences = (
                [torch.where(closes, *pair) for pair in zip(opened, own, strict=True)]
                for own in (words, sentences)
            )
        grid = torch.stack(written, 1)[self.tensor(np.argsort(order))]
        return functional.pad(
            grid, (0, int(OUTPUT_LIMIT * self.tokens.lengths.max()) - len(written))
        )

    def loss(self, index: np.ndarray) -> Tensor:
        state, attention, _, counts, lengths, ids, word, embedded = self.encode(index)
        tops, targets, bounds = [], [], starts(lengths)
        for number in range(counts[0]):
            own = starts(counts)[:-1][counts > number] + number
            places, sizes = spans(bounds, own), lengths[own]
            x = embedded(word[places], sizes, False)
            x = x * (torch.rand(*x.shape[:2], 1, device=self.device) >= self.train.word_dropout)
            states = self.stacks["decoder.words"](x, [part[None] for part in state])[0]
            before = torch.cat([state[0][:, None], states], 1).flatten(0, 1)
            slots = (np.arange(len(own)) * (sizes.max() + 1)).repeat(sizes) + ranks(sizes)
            tops.append(before.index_select(0, self.tensor(slots)))
            targets.append(ids[places])
            if left := int((counts > number + 1).sum()):
                x = states[torch.arange(left), self.tensor(sizes[:left] - 1)]
                state = self.open_sentence(x, state, attention)
        wanted = self.tensor(np.concatenate(targets).astype(np.int64))
        return self.entropy(
            torch.cat(tops), self.params["output"], self.params["bias"], wanted
        ) / len(index)
