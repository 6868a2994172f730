"""The cycled step in PyTorch. Decoding, BLEU and the classifier's reward stay on the device."""

import functools
from typing import Any

import jax
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from jaxsent.data.batching import deal
from jaxsent.data.rewriting.words import END, PAD, START, UNKNOWN
from jaxsent.methods.rewrite.cycled.objectives import uniforms

_uniforms = jax.jit(
    lambda key, step, *rest: uniforms(jax.random.fold_in(key, step + 1), *rest),
    static_argnums=(3, 4),
)


def bleu(hypotheses: Tensor, references: Tensor) -> Tensor:
    size, wanted = (hypotheses != 0).sum(-1), (references != 0).sum(-1)
    crossed, own = (
        (hypotheses[..., None] == x[..., None, :]) & (x[..., None, :] > 0)
        for x in (references, hypotheses)
    )
    across, within, logs = crossed, own, 0.0
    for n in range(4):
        across = across & functional.pad(crossed[..., n:, n:], (0, n, 0, n))
        within = within & functional.pad(own[..., n:, n:], (0, n, 0, n))
        matches = (within.tril(-1).sum(-1) < across.sum(-1)).sum(-1)
        logs = logs + (matches.float().clamp(min=0.1) / (size - n).clamp(min=1)).log()  # type: ignore[assignment]
    score = torch.exp(logs / 4 + (1 - wanted / size.clamp(min=1)).clamp(max=0))
    return score * crossed.flatten(-2).any(-1)


def decode_step(
    last: Tensor,
    hidden: Tensor,
    memory: Tensor,
    table: Tensor,
    weights: list[Tensor],
    output: Tensor,
    shift: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    hidden, memory = torch.lstm_cell(table[last], (hidden, memory), *weights)
    word = torch.addmm(shift, hidden, output).argmax(1)
    return word.masked_fill((last == PAD) | (word == END), PAD), hidden, memory


@functools.cache
def _compiled() -> Any:
    """`bleu` stays eager. It is a small part of a step, and Inductor fails to build it."""
    return torch.compile(decode_step, dynamic=False)


class Peer:
    """Trains on the batches that `stage` draws.

    With `packed`, only real words meet the decoders' output layers.
    """

    alike = False
    """Whether it samples its masks from jaxsent's noise, as a parity check needs."""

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
        self.config, self.stage, self.seed, self.device, self.packed = (
            task.config,
            stage,
            seed,
            device,
            packed,
        )
        self.sentences = task.sentences
        self.sources: dict[str, dict[str, Any]] = {}
        self.lstms: dict[str, Any] = {}
        for network, own in (stage.inputs.given | weights).items():
            tensors = self.sources[network] = {}
            for name, value in own.items():
                if name.endswith("_input"):
                    self._add_lstms(network, name.removesuffix("_input"), own)
                elif not name.endswith(("_recurrent", "_bias")):
                    tensors[name] = torch.tensor(
                        np.asarray(value), device=device, requires_grad=True
                    )
        rates = stage.inputs.rates
        self.trained = {
            network: [*self.sources[network].values()]
            + [
                p
                for n, own in self.lstms.items()
                if n.startswith(network)
                for p in own.parameters()
                if p.requires_grad
            ]
            for network in rates
        }
        self.adam = torch.optim.Adam(
            [{"params": own, "lr": rates[n]} for n, own in self.trained.items()], fused=True
        )
        self.decode_step: Any = _compiled() if compiled else decode_step
        self.autocast = stage.program.objective.networks.classifier.dtype == "bfloat16"

    def _add_lstms(self, network: str, name: str, own: Any) -> None:
        arrays = [np.asarray(own[f"{name}_{part}"]) for part in ("input", "recurrent", "bias")]
        for side, (inputs, recurrent, bias) in enumerate(
            zip(*arrays, strict=True) if name == "decoders" else [arrays]
        ):
            lstm: Any = torch.nn.LSTM(len(inputs), len(recurrent), device=self.device)
            with torch.no_grad():
                for tensor, value in zip(
                    lstm.parameters(), (inputs.T, recurrent.T, bias, 0 * bias), strict=True
                ):
                    tensor.copy_(torch.tensor(value))
            lstm.bias_hh_l0.requires_grad_(False)
            self.lstms[f"{network}.{name}.{side}"] = lstm

    def read(self, name: str, x: Tensor, lengths: Tensor, reverse: bool = False) -> Tensor:
        """In reading order, so a text's last state is at its length less one."""
        if reverse:
            x = x.gather(0, self.reversal(len(x), lengths)[..., None].expand_as(x))
        return self.lstms[f"{name}.0"](x)[0]

    def reversal(self, length: int, lengths: Tensor) -> Tensor:
        return (lengths - 1 - torch.arange(length, device=self.device)[:, None]) % length

    def last(self, states: Tensor, lengths: Tensor) -> Tensor:
        return (
            states[lengths - 1, torch.arange(len(lengths), device=self.device)]
            * (lengths > 0)[:, None]
        )

    def encode(self, ids: Tensor, masks: Tensor) -> Tensor:
        x = (self.sources["emotionalizer"]["table"][ids][:, None] * masks[..., None]).flatten(1, 2)
        lengths = (ids > 0).sum(0).repeat(masks.shape[1])
        return self.last(
            self.read("emotionalizer.encoder", x, lengths, self.config.model.backwards), lengths
        ).float()

    def classify(self, ids: Tensor) -> Tensor:
        p, lengths = self.sources["classifier"], (ids > 0).sum(0)
        states = self.read("classifier.lstm", p["table"][ids], lengths)
        scores = (
            torch.tanh(states @ p["word"] + self.last(states, lengths) @ p["last"] + p["shift"])
            @ p["score"]
        )
        attention = scores.masked_fill(ids[..., None] == 0, -1e9).softmax(0) * (ids[..., None] > 0)
        return ((attention * states).sum(0) @ p["output"] + p["bias"]).softmax(1)

    def odds(self, ids: Tensor) -> Tensor:
        p, lengths = self.sources["neutralizer"], (ids > 0).sum(0)
        backward = self.read("neutralizer.backward", x := p["table"][ids], lengths, reverse=True)
        backward = backward.gather(
            0, self.reversal(len(ids), lengths)[..., None].expand_as(backward)
        )
        both = torch.cat([self.read("neutralizer.forward", x, lengths), backward], 2)
        return (both @ p["output"][:, 0]).float() + p["bias"]

    def decode(self, code: Tensor, side: int, steps: int) -> Tensor:
        p, lstm = self.sources["emotionalizer"], self.lstms[f"emotionalizer.decoders.{side}"]
        weights, shift = [own.detach() for own in lstm.parameters()], p["shift"][side].clone()
        shift[[PAD, START]] = -torch.inf
        state, words = (torch.full((len(code),), START, device=self.device), code, code.clone()), []
        for _ in range(steps):
            given = p["table"].detach(), weights, p["output"][side].detach(), shift
            words.append((state := self.decode_step(*state, *given))[0])
        return torch.stack(words)

    def predict(self, index: np.ndarray) -> Tensor:
        ids = torch.from_numpy(self.sentences.ids[index].T.astype(np.int64)).to(self.device)
        kept = (self.odds(ids) > 0) & (ids > 0)
        return self.decode(self.encode(ids, kept[:, None]), 1, len(ids) + 2).T

    @torch.no_grad()
    def rewards(self, ids: Tensor, masks: Tensor) -> Tensor:
        code, total = self.encode(ids, masks), 0
        square = self.config.cycled_rl.beta**2
        for side in (0, 1):
            outputs = self.decode(code, side, len(ids))
            confidence = self.classify(outputs)[:, side].view(masks.shape[1:])
            overlap = bleu(
                outputs.masked_fill(outputs == UNKNOWN, -1).T.reshape(*masks.shape[1:], -1), ids.T
            )
            total = total + (1 + square) * overlap * confidence / (
                square * overlap + confidence
            ).clamp(min=1e-8)
        return total  # type: ignore[return-value]

    def rebuilding(self, ids: Tensor, code: Tensor) -> Tensor:
        p, total = self.sources["emotionalizer"], code.new_zeros(())
        known = ids.masked_fill(ids >= p["shift"].shape[1], UNKNOWN)
        inputs, targets = (
            functional.pad(known, (0, 0, 1, 0), value=START),
            functional.pad(known, (0, 0, 0, 1)),
        )
        targets = targets.masked_fill((targets == 0) & (inputs > 0), END)
        for side, (x, y, first) in enumerate(
            zip(inputs.chunk(2, 1), targets.chunk(2, 1), code.chunk(2), strict=True)
        ):
            states = self.lstms[f"emotionalizer.decoders.{side}"](
                p["table"][x], (first[None], first[None])
            )[0]
            weights = ((y > 0) / (y > 0).sum(0)).flatten()
            states, y = states.flatten(0, 1), y.flatten()
            if self.packed:
                states, weights, y = states[y > 0], weights[y > 0], y[y > 0]
            logits = torch.addmm(p["shift"][side], states, p["output"][side])
            total = total + functional.cross_entropy(logits, y, reduction="none") @ weights
        return total / ids.shape[1]

    def step(self, step: int) -> None:
        stage, options = self.stage, self.config.cycled_rl
        batch = stage.collate(
            {n: deal(s.draw(self.seed, n, step), s.batch_size)[0] for n, s in stage.streams.items()}
        )
        shape = len(batch.ids), options.samples
        noise = torch.rand(*shape, len(batch.identity), device=self.device)
        if self.alike:
            drawn = _uniforms(jax.random.PRNGKey(self.seed), step, batch.identity, *shape)
            noise = torch.tensor(np.asarray(drawn), device=self.device)
        ids = torch.from_numpy(batch.ids.astype(np.int64)).to(self.device)
        real = ids > 0
        with torch.autocast(self.device, torch.bfloat16, enabled=self.autocast):
            odds = self.odds(ids)
            masks = (noise < odds.sigmoid()[:, None]) & real[:, None]
            rewards = self.rewards(ids, masks)
            advantages = (rewards - rewards.mean(0)) * options.samples / (options.samples - 1)
            logs = (
                functional.logsigmoid(torch.where(masks, odds[:, None], -odds[:, None]))
                * real[:, None]
            ).sum(0)
            entropy = ((functional.softplus(odds) - odds.sigmoid() * odds) * real).sum(0).mean()
            loss = (
                self.rebuilding(ids, self.encode(ids, masks[:, :1]))
                - (advantages * logs).mean()
                - options.entropy * entropy
            )
        self.adam.zero_grad()
        loss.backward()
        share = min(max(2 - 2 * step / stage.schedule.steps, stage.inputs.rate_floor), 1)
        for group, rate in zip(self.adam.param_groups, stage.inputs.rates.values(), strict=True):
            torch.nn.utils.clip_grad_norm_(group["params"], self.config.train.clip, foreach=True)
            group["lr"] = rate * share
        self.adam.step()

    def weights(self) -> dict[str, np.ndarray]:
        found = {f"{n}.{name}": own for n in self.trained for name, own in self.sources[n].items()}
        for name in ("neutralizer.forward", "neutralizer.backward", "emotionalizer.encoder"):
            found[f"{name}_recurrent"] = self.lstms[f"{name}.0"].weight_hh_l0.T
        return {name: own.detach().cpu().numpy() for name, own in found.items()}
