"""Trees for raw text: spaCy's dependencies, or balanced ones that know no syntax."""

from collections.abc import Sequence

from jaxsent.data import english
from jaxsent.data.rewriting import words
from jaxsent.data.trees.files import in_cell
from jaxsent.data.trees.tree import MAX_WORDS, Node, Parsed, Tree, binarised, from_heads

_REMEMBERED = 20_000
# Parsing takes far longer than a Tree-LSTM does, and the aspect tasks read a sentence many times.
_parsed: dict[str, Tree] = {}


def _flat(text: str) -> Tree:
    """All words under one phrase. A text with none gets one that is empty."""
    spans = words.places(text) or [(0, 0)]
    nodes = [Node((), word) for word in range(min(len(spans), MAX_WORDS))]
    top = [Node(tuple(range(len(nodes))))] * (len(nodes) > 1)
    return Tree(spans[:MAX_WORDS], nodes + top, len(spans) > MAX_WORDS)


def _dependencies(texts: list[str]) -> dict[str, Tree]:
    found = {text: tree for text in texts if (tree := _parsed.get(text))}
    if new := {text: _flat(text) for text in texts if text not in found}:
        remedy = "give files of trees, or train with model.parser=balanced"
        nlp = english.pipeline("parser", "Parsing raw text", remedy)
        given = (
            [text[a:b].encode(errors="replace").decode() or "." for a, b in tree.spans]
            for text, tree in new.items()
        )
        parses = nlp.pipe((english.document(nlp, own) for own in given), batch_size=64)
        for (text, tree), parse in zip(new.items(), parses, strict=True):
            heads = [-1 if token.head.i == token.i else token.head.i for token in parse]
            found[text] = tree._replace(nodes=from_heads(heads))
        if len(_parsed) + len(new) > _REMEMBERED:
            _parsed.clear()
        _parsed.update((text, found[text]) for text in list(new)[:_REMEMBERED])
    return found


def parse(texts: Sequence[str], parser: str) -> list[Parsed]:
    """A text that has its tree already, or is one in brackets, keeps it."""
    texts = [text if isinstance(text, Parsed) else in_cell(text) or text for text in texts]
    raw = [text for text in texts if not isinstance(text, Parsed)]
    trees = _dependencies(raw) if parser == "spacy" else {t: binarised(_flat(t)) for t in raw}
    return [t if isinstance(t, Parsed) else Parsed.having(t, trees[t]) for t in texts]
