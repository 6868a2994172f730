"""The decoder, whose one step function serves training and decoding, and the whole autoencoder."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxsent.data.rewriting.words import END, START
from jaxsent.encoders.paragraph import ParagraphEncoder, Reading, Stacked, dropping
from jaxsent.encoders.paragraph_layout import BLOCK, END_OF_SENTENCE, Layout, Script, identities
from jaxsent.encoders.recurrent import Noise, perturb
from jaxsent.metrics.reconstruction import OUTPUT_LIMIT
from jaxsent.nn import decoding
from jaxsent.nn.losses import Terms, word_entropy
from jaxsent.nn.lstm import State, cell
from jaxsent.nn.noise import keep_mask
from jaxsent.nn.products import dense
from jaxsent.nn.segments import take
from jaxsent.nn.stacks import Drop, Layer, climb


class Writing(NamedTuple):
    """A decoder's state, with its lanes first."""

    row: Any  # The paragraph that a lane is writing.
    words: list[State]
    sentences: list[State]


def _where(chosen: Bool[Array, " lanes"], new: Any, old: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(chosen[:, None], a, b), new, old)


class Writer(NamedTuple):
    """The decoder's weights, with the batch that it has read."""

    words: list[Layer]
    sentences: list[Layer]
    attention: Any
    """The query's kernel, the scoring vector, and each sentence's key and presence; or None."""
    reading: Reading
    dtype: str

    def start(self, row: Int[Array, " lanes"]) -> Writing:
        code = jax.tree.map(lambda own: take(own, row), self.reading.code)
        return Writing(row, code, code if self.sentences else [])

    def _context(self, state: Writing) -> Float[Array, "lanes dim"]:
        kernel, vector, keys, present = self.attention
        query = dense(state.sentences[-1].hidden, kernel, self.dtype)
        scores = jnp.tanh(take(keys, state.row) + query[:, None]) @ vector
        weights = nn.softmax(scores, where=take(present, state.row))
        return (weights[..., None] * take(self.reading.sentences, state.row)).sum(axis=1)

    def step(
        self,
        state: Writing,
        projected: Float[Array, "words lanes gates"],
        count: Int[Array, " lanes"],
        closes: Bool[Array, " lanes"],
        drops: tuple[Drop, Drop],
    ) -> tuple[Writing, Float[Array, "words lanes dim"]]:
        """Read each lane's first `count` words. Where the last `closes` a sentence, open the next.

        Also gives the top before each word, which predicts it.
        """
        carried = jnp.ones(projected.shape[:2], bool)
        later = climb(self.words, projected, carried, state.words, drops[0], self.dtype)
        every = jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), state.words, later)
        reached = (jnp.arange(len(projected) + 1)[:, None] == count)[..., None]
        words, sentences = jax.tree.map(lambda own: own.sum(axis=0, where=reached), every), []
        if self.sentences:
            x = words[-1].hidden
            x = jnp.concatenate([x, self._context(state)], axis=1) if self.attention else x
            for number, (layer, old) in enumerate(
                zip(self.sentences, state.sentences, strict=True)
            ):
                gates = dense(drops[1](number, x), layer.input, self.dtype) + layer.bias
                sentences.append(cell(gates, layer.recurrent, old, self.dtype))
                x = sentences[-1].hidden
            words, sentences = _where(closes, [sentences] * 2, [words, state.sentences])
        return Writing(state.row, words, sentences), every[-1].hidden[:-1]


class Decoder(Stacked, kw_only=True):
    attends: bool

    @nn.compact
    def __call__(self, reading: Reading, layout: Layout, width: int) -> Writer:
        dim, sentences, attention = self.dim, [], None
        if self.hierarchical:
            sentences = self.stack("sentences", dim * (1 + self.attends), 5)
        if self.attends:
            by_key, by_query = jnp.split(self.matrix("attention", 2 * dim, dim), 2)
            keys = dense(reading.sentences, by_key, self.dtype)
            attention = by_query, self.matrix("score", dim), keys, layout.sentence.T > 0
        words = self.stack("words", width, 20 if self.hierarchical else 60)
        return Writer(words, sentences, attention, reading, self.dtype)


class Batch(NamedTuple):
    text: Layout
    script: Script
    real: Any  # [rows]


class Autoencoder(nn.Module):
    encoder: ParagraphEncoder
    decoder: Decoder
    vocabulary: int

    def setup(self) -> None:
        shape = self.decoder.dim, self.vocabulary
        initial = nn.initializers.uniform(2 * (limit := self.decoder.init_range or 0.05))
        self.output = self.param("output", lambda key: initial(key, shape) - limit)
        self.bias = self.param("bias", nn.initializers.zeros, shape[1:])

    @nn.nowrap
    def example(self) -> Batch:
        return Batch(Layout.example(), Script.example(), jnp.zeros(1, bool))

    def writer(self, embedded: Array, layout: Layout, noise: Noise | None) -> Writer:
        return self.decoder(self.encoder.read(embedded, layout, noise), layout, embedded.shape[1])

    def forced(
        self, embedded: Array, batch: Batch, noise: Noise | None
    ) -> Float[Array, "tokens vocabulary"]:
        """Each token's logits, given those before it. Word dropout blanks the decoder's inputs."""
        layout, script = batch.text, batch.script
        embedded = perturb(embedded, layout, noise and noise._replace(word_dropout=0))
        writer, identity = self.writer(embedded, layout, noise), identities(layout, script)
        # The last row is that of a blanked word.
        projected = jnp.pad(dense(embedded, writer.words[0].input, writer.dtype), ((0, 1), (0, 0)))
        word = script.word
        if noise:
            kept = keep_mask(jax.random.fold_in(noise.key, 1), identity.ravel(), noise.word_dropout)
            word = jnp.where(kept.reshape(word.shape), word, len(embedded))

        def blocks(grid: Array) -> Array:
            return jnp.pad(grid, ((0, -len(grid) % BLOCK), (0, 0))).reshape(
                -1, BLOCK, grid.shape[1]
            )

        def step(state: Writing, block: tuple[Array, ...]) -> tuple[Writing, Array]:
            projected, real, closes, opens, row, identity = block
            state = Writing(row[0], *_where(opens[0], writer.start(row[0])[1:], state[1:]))
            drops = dropping(noise, 2, identity), dropping(noise, 3, identity[0])
            return writer.step(state, projected, real.sum(axis=0), closes.any(axis=0), drops)

        closes = script.real & (take(layout.ids, script.word) == END_OF_SENTENCE)
        grids = script.real, closes, script.place == 0, script.row, identity
        items = take(projected, blocks(word)), *map(blocks, grids)
        _, tops = jax.lax.scan(step, writer.start(script.row[0]), items)
        tops = take(tops.reshape(-1, tops.shape[-1]), script.slot)
        return dense(tops, self.output, writer.dtype) + self.bias

    def terms(self, embedded: Array, batch: Batch, noise: Noise | None) -> Terms:
        """The tokens' cross-entropy, summed over each paragraph."""
        target = batch.script.target
        total = word_entropy(self.forced(embedded, batch, noise), target).sum(where=target > 0)
        return {"loss": (total, batch.real.sum()), "token_entropy": (total, (target > 0).sum())}

    def stepper(self, table: Array, layout: Layout) -> tuple[decoding.Step, Writing]:
        """The step of a decoder that is given one word at a time, and its first state."""
        writer = self.writer(take(table, layout.ids), layout, None)
        projected, none = dense(table, writer.words[0].input, writer.dtype), dropping(None, 0, None)
        output, bias = self.output, self.bias

        def step(state: Writing, last: Array) -> tuple[Writing, Array]:
            read = take(projected, last)[None], (last != START).astype(int)
            state, _ = writer.step(state, *read, last == END_OF_SENTENCE, (none, none))
            return state, dense(state.words[-1].hidden, output, writer.dtype) + bias

        return step, writer.start(jnp.arange(len(layout.identity)))

    def write(self, table: Array, layout: Layout, beam: int) -> Int[Array, "rows steps"]:
        """An output cannot open with a marker, and ends at `OUTPUT_LIMIT` times its input."""
        (step, first), word = self.stepper(table, layout), jnp.arange(self.vocabulary)
        limit = jnp.floor(OUTPUT_LIMIT * (layout.token > 0).sum(axis=0)).clip(1)

        def bounded(carry: tuple[Writing, Array], last: Array) -> tuple[Any, Array]:
            (state, logits), written = step(carry[0], last), carry[1]
            early = (written == 0)[:, None] & ((word == END) | (word == END_OF_SENTENCE))
            late = (written >= take(limit, state.row))[:, None] & (word != END)
            return (state, written + 1), jnp.where(early | late, -jnp.inf, logits)

        steps = int(OUTPUT_LIMIT * len(layout.token)) + 1
        return decoding.beam(bounded, (first, 0 * first.row), len(limit), steps, beam).T
