"""Grouping the terms that a model extracted, by their words and then by their meaning."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

import numpy as np
from jaxtyping import Float

Embed = Callable[[Sequence[str]], Float[np.ndarray, "terms dim"]]
"""Gives vectors of length one."""
_ALIKE, _EMBEDDED, _NAMES = 0.6, 3000, 3
_PLURALS = ("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe")


def _singular(word: str, used: Container[str]) -> str:
    """A plural counts as such only if its singular is `used` too."""
    stems = (word.removesuffix(end) + new for end, new in _PLURALS if word.endswith(end))
    return next((stem for stem in stems if stem in used), word)


def groups(terms: Iterable[str], embed: Embed | None = None) -> dict[str, str]:
    """For each term, the name of its group: the commonest members.

    A term of several words goes with one of them that is a term itself, the last if it can.
    """
    counts = Counter(terms)
    used = {word for term in counts for word in term.split()}
    words = {term: [_singular(word, used) for word in term.split()] for term in counts}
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
