"""Binding ACAN's program to one run's data."""

import dataclasses
import functools
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxsent import engine
from jaxsent.data.batching import Ragged, Rows
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.cnn import Cnn, Windows
from jaxsent.encoders.lexicon import Lexicon, build_lexicon
from jaxsent.methods.domain.acan import network
from jaxsent.methods.domain.acan.config import AcanConfig
from jaxsent.methods.domain.acan.program import AcanProgram, Batch, Inputs
from jaxsent.methods.domain.distances import DISTANCES
from jaxsent.methods.domain.pools import Pools, feed, join_streams, spread
from jaxsent.metrics.classification import accuracy_and_loss
from jaxsent.nn.updates import SparseRmsprop, Weights

_SHARE_ROWS = 4000


@dataclass(frozen=True)
class Task:
    config: AcanConfig
    classes: int
    pools: Pools
    lexicon: Lexicon
    windows: Windows

    @classmethod
    def of(cls, config: AcanConfig, data: TrainingData) -> "Task":
        pools = Pools.of(data, config.model.test_vocabulary)
        lexicon = build_lexicon(config.model, pools.corpus, config.seed)
        windows = Windows(config.model, lexicon.tokenizer, pools.corpus)
        return cls(config, len(data.classes), pools, lexicon, windows)

    def target_shares(self, weights: Weights) -> Float[np.ndarray, " classes"]:
        predicted = self.logits(weights, spread(self.pools.target, _SHARE_ROWS)).argmax(axis=1)
        counts = engine.hosts.share(np.bincount(predicted, minlength=self.classes).tolist)
        return np.array(counts) / len(predicted)

    def stage(self, shares: Float[np.ndarray, " classes"] | None = None) -> engine.Stage:
        """Adapt to a target with these class `shares`.

        Without them, this is the ladder's Baseline: one update an iteration, on the labels alone.
        """
        adapt = shares is not None
        train, options, pools = self.config.train, self.config.acan, self.pools
        align, repeats = adapt and options.alignment_weight > 0, options.repeats * adapt

        def roles_of(pools: Pools) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
            moved = {"labelled": pools.train, "target": pools.target} if repeats else {}
            return pools.roles(align), moved

        def collate(pools: Pools, windows: Windows, drawn: Mapping[str, Rows]) -> Batch:
            packs = [
                windows.collate(*join_streams(roles, drawn)[:2], name=name) if roles else None
                for name, roles in zip(("aligning ", "moving "), roles_of(pools), strict=True)
            ]
            labelled, real = drawn["labelled"], {name: rows.real for name, rows in drawn.items()}
            label = pools.labels[pools.train[labelled.index]]
            return Batch(packs[0], packs[1], label, labelled.slot, real)  # type: ignore[arg-type]

        def collator(*given: Any) -> Any:
            return functools.partial(collate, *given)

        def score(weights: Weights) -> dict[str, float]:
            return accuracy_and_loss(self.logits(weights, pools.dev), pools.labels[pools.dev])

        feeding = feed(pools, self.windows, operator.or_(*roles_of(pools)), train, collator)
        settings = dataclasses.asdict(train) | dataclasses.asdict(options)
        settings |= {"table": Ragged(self.lexicon.table, ("vocabulary",))}
        settings |= {
            "steps": feeding["schedule"].steps,
            "shares": shares,
            "alignment": options.alignment_weight,
        }
        return engine.Stage(
            name="adaptation" if adapt else "source_only",
            program=AcanProgram(
                Cnn(
                    self.config.model.filters,
                    engine.compute_dtype(self.config.engine),
                    self.config.model.normalise,
                ),
                self.classes,
                SparseRmsprop(train.clip),
                DISTANCES.get(options.distance) if align else None,
                options.match_classes and align,
                repeats,
                options.all_pairs and adapt,
                options.word_dropout > 0,
            ),
            inputs=Inputs(**{key: settings[key] for key in Inputs._fields}),
            score=score,
            select="accuracy" if train.keep == "best" else None,
            **feeding,
        )

    def logits(self, weights: Weights, rows: np.ndarray) -> np.ndarray:
        return network.read(weights, self.windows, rows).logits
