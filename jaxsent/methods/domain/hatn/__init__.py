"""Hierarchical Attention Transfer Network (Li, Wei, Zhang and Yang, AAAI 2018).

P-net is made blind to the domain, so it attends to pivots: sentiment words that both domains use.
NP-net reads with the pivots hidden and must guess their classes, so it attends to each domain's own
sentiment words. The classifier reads both.
"""

import logging

from jaxsent.data.dataset import TrainingData
from jaxsent.methods.base import Method, Saved, Trained, Training
from jaxsent.methods.domain.hatn import analysis, pivots
from jaxsent.methods.domain.hatn.config import HatnConfig, HatnOptions
from jaxsent.methods.domain.hatn.network import P_NET
from jaxsent.methods.domain.hatn.reader import HatnClassifier, Reader
from jaxsent.methods.domain.hatn.stages import first_phase
from jaxsent.methods.domain.pools import Pools

log = logging.getLogger(__name__)
_MAX_VOTERS = 20_000


def train(config: HatnConfig, data: TrainingData) -> Training:
    options = config.hatn
    variant = options.variant if data.target_unlabelled else "source_only"
    if variant != options.variant:
        log.warning("With no data.unlabelled there is nothing to adapt to: training source-only.")
    tagger = pivots.load_tagger() if options.tag_filter and variant != "source_only" else None
    phase = first_phase(config, data)
    pools, lexicon, adapt = phase.pools, phase.lexicon, phase.adapt
    result = yield phase.stage()
    ranking = select_pivots(phase.reader(result.weights), pools, len(data.classes), options, tagger)
    chosen = [[word for word, _ in words] for words in ranking]

    if variant in ("full", "np_net"):
        if not any(chosen):
            log.warning(
                "No word won hatn.min_votes=%d, so NP-net has no pivots.", options.min_votes
            )
        phase = phase.then(chosen, variant)
        result = yield phase.stage()

    weights = {
        "network": result.weights.network,
        "table": result.weights.table[: len(lexicon.table)],
    }
    files = lexicon.tokenizer.files()
    files[HatnClassifier.PIVOTS] = "".join(
        f"{word}\n" for words in chosen for word in words
    ).encode()
    named = dict(zip(map(str, data.classes), chosen, strict=True))
    return Trained(
        Saved(weights, files),
        summary={"variant": variant, "pivots": named, **lexicon.summary},
        highlights=[
            f"{'Pivots' if adapt else 'Top words'}, {label}: {', '.join(words[:10]) or '(none)'}"
            for label, words in list(named.items())[:10]
        ],
        sections=analysis.sections(phase.reader(result.weights), pools, data, ranking),
    )


def select_pivots(
    reader: Reader, pools: Pools, classes: int, options: HatnOptions, tagger: pivots.Tagger | None
) -> pivots.Ranking:
    """The training reviews that P-net gets right vote, and the winners must occur in the target."""
    rows = analysis.spread(pools.train, _MAX_VOTERS)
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


METHOD = Method(HatnConfig, train, lambda config, saved: HatnClassifier(config.model, saved))
