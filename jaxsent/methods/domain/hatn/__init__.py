"""Hierarchical Attention Transfer Network (Li, Wei, Zhang and Yang, AAAI 2018).

P-net is made blind to the domain, so it attends to pivots: sentiment words that both domains use.
NP-net reads with the pivots hidden and must guess their classes, so it attends to each domain's own
sentiment words. The classifier reads both.
"""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any

from jaxsent import engine
from jaxsent.data.dataset import TrainingData
from jaxsent.encoders.han import Documents, HanConfig
from jaxsent.encoders.lexicon import build_lexicon
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.domain.hatn import analysis, pivots
from jaxsent.methods.domain.hatn.config import HatnConfig, HatnOptions
from jaxsent.methods.domain.hatn.network import NP_NET, P_NET, Hatn
from jaxsent.methods.domain.hatn.reader import Reader, SavedHatn
from jaxsent.methods.domain.hatn.stages import Phase
from jaxsent.methods.domain.pools import Pools, spread
from jaxsent.methods.domain.shares import class_shares

log = logging.getLogger(__name__)
_MAX_VOTERS = 20_000


def train(config: HatnConfig, data: TrainingData) -> Training:
    options = config.hatn
    tagger = pivots.load_tagger("hatn.tag_filter") if options.tag_filter else None
    phase = first_phase(config, data)
    variant = options.variant if phase.adapt else "source_only"
    result = yield phase.stage()
    reader = phase.reader(result.weights)
    ranking = select_pivots(reader, phase.pools, len(data.classes), options, tagger)
    # Hosts whose arithmetic differs could break a near tie differently.
    chosen = engine.hosts.share(lambda: [[word for word, _ in words] for words in ranking])

    if variant in ("full", "np_net"):
        if not any(chosen):
            log.warning(
                "No word won hatn.min_votes=%d, so NP-net has no pivots.", options.min_votes
            )
        phase = second_phase(config, phase, chosen)
        result = yield phase.stage()
        reader = phase.reader(result.weights)

    named = dict(zip(map(str, data.classes), chosen, strict=True))
    return Trained(
        dataclasses.replace(phase, pivots=chosen).saved(result.weights),
        summary={"variant": variant, "pivots": named, **phase.lexicon.summary},
        highlights=[
            f"{'Pivots' if phase.adapt else 'Top words'}, {label}: "
            + (", ".join(words[:10]) or "(none)")
            for label, words in list(named.items())[:10]
        ],
        sections=lambda test: [
            *analysis.sections(reader, phase.pools, data, ranking),
            *class_shares(data, phase.pools, reader.logits),
        ],
    )


def _network(model: HanConfig, **fields: Any) -> Hatn:
    # The paper trains either network alone without positions.
    positions = model.positions and len(fields["networks"]) > 1
    grid = model.max_sentences, model.max_words
    return Hatn(dim=model.dim, grid=grid, positions=positions, **fields)


def first_phase(config: HatnConfig, data: TrainingData) -> Phase:
    """P-net alone, before there are pivots."""
    pools, classes = Pools.of(data, config.model.test_vocabulary), len(data.classes)
    adapt = config.hatn.variant != "source_only" and pools.can_adapt()
    lexicon = build_lexicon(config.model, pools.corpus, config.seed)
    documents = Documents(config.model, lexicon.tokenizer, pools.corpus)
    dtype = engine.compute_dtype(config.engine)
    network = _network(config.model, networks=(P_NET,), classes=classes, dtype=dtype)
    return Phase(
        P_NET, config.train, config.hatn, pools, lexicon, documents, network, [[]] * classes, adapt
    )


def second_phase(config: HatnConfig, first: Phase, chosen: Sequence[Sequence[str]]) -> Phase:
    """As published, only the pivots carry over: the weights start afresh."""
    name, networks = (
        (NP_NET, [NP_NET]) if config.hatn.variant == NP_NET else ("joint", [P_NET, NP_NET])
    )
    network = _network(
        config.model, networks=tuple(networks), classes=len(chosen), dtype=first.network.dtype
    )
    return dataclasses.replace(first, name=name, network=network, pivots=chosen)


def select_pivots(
    reader: Reader, pools: Pools, classes: int, options: HatnOptions, tagger: pivots.Tagger | None
) -> pivots.Ranking:
    """The training reviews that P-net gets right vote, and the winners must occur in the target."""
    rows = spread(pools.train, _MAX_VOTERS)
    predicted, attention = reader.attend(rows)
    words = pivots.ballots(reader.documents, rows, attention[P_NET], tagger)
    votes = [
        (word, label)
        for word, label, guess in zip(words, pools.labels[rows], predicted, strict=True)
        if guess == label
    ]
    if len(pools.target):
        uses = dict(zip(pools.corpus.words, pools.corpus.counts(pools.target), strict=True))
        votes = [vote for vote in votes if vote[0] and uses[vote[0]] >= options.min_target_uses]
    return pivots.elect(votes, classes, options.min_votes)


def load(config: HatnConfig, saved: Saved) -> SavedHatn:
    model = config.model
    return SavedHatn(saved, functools.partial(_network, model), functools.partial(Documents, model))


METHOD = Method(HatnConfig, train, load, streams=True)
