"""Grouping the terms that a model extracted, by their words and then by their meaning."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from jaxtyping import Float

Embed = Callable[[Sequence[str]], Float[np.ndarray, "terms dim"]]
"""Gives vectors of length one."""
# The cosine was chosen on the terms of the restaurants' training sentences.
_ALIKE, _EMBEDDED, _NAMES = 0.6, 3000, 3


def _singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return f"{word[:-3]}y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    return word if word.endswith(("ss", "us")) or len(word) < 3 else word.removesuffix("s")


def groups(terms: Iterable[str], embed: Embed | None = None) -> dict[str, str]:
    """For each term, the name of its group: the commonest members.

    A term of several words goes with one of them that is a term itself, the last if it can.
    """
    counts = Counter(terms)
    words = {term: [*map(_singular, term.split())] for term in counts}
    single = {own[0] for own in words.values() if len(own) == 1}
    key = {
        term: next((word for word in own[::-1] if word in single), " ".join(own))
        for term, own in words.items()
    }
    ranked = [own for own, _ in Counter(map(key.__getitem__, counts.elements())).most_common()]
    leader = {own: own for own in ranked}
    if embed and ranked:
        vectors, leaders = embed(ranked[:_EMBEDDED]), [0]
        for number, vector in enumerate(vectors[1:], start=1):
            if (alike := vectors[leaders] @ vector).max() >= _ALIKE:
                leader[ranked[number]] = ranked[leaders[alike.argmax()]]
            else:
                leaders.append(number)
    members: dict[str, dict[tuple[str, ...], str]] = {}
    for term, _ in counts.most_common():
        members.setdefault(leader[key[term]], {}).setdefault(tuple(words[term]), term)
    names = {group: ", ".join([*own.values()][:_NAMES]) for group, own in members.items()}
    return {term: names[leader[key[term]]] for term in counts}
