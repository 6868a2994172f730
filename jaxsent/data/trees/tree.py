"""A tree as flat lists, and a text that carries one."""

import itertools
from typing import NamedTuple

MAX_WORDS = 500
_SPELLINGS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_SPELLINGS |= dict.fromkeys(("``", "''", "“", "”"), '"')


class Node(NamedTuple):
    children: tuple[int, ...]
    """In the order of the text."""
    word: int = -1
    """A phrase has none."""
    label: str | None = None


class Tree(NamedTuple):
    spans: list[tuple[int, int]]
    """Each word's characters."""
    nodes: list[Node]
    """Children come before their parents, and so the root is last."""
    cut: bool = False
    """Whether the text went on past `MAX_WORDS`."""


class Parsed(str):
    """A text that came with its tree. It passes through splits and models like any other."""

    tree: Tree

    @classmethod
    def of(cls, words: list[str], nodes: list[Node]) -> "Parsed":
        words = [
            _SPELLINGS.get(w.lower(), w).replace("\\/", "/").replace("\\*", "*") for w in words
        ]
        ends = itertools.accumulate(len(word) + 1 for word in words)
        spans = [(end - 1 - len(word), end - 1) for word, end in zip(words, ends, strict=True)]
        return cls.having(" ".join(words), Tree(spans, nodes))

    @classmethod
    def having(cls, text: str, tree: Tree) -> "Parsed":
        parsed = cls(text)
        parsed.tree = tree
        return parsed


def words_of(text: str, tree: Tree) -> list[str]:
    found = (text[start:end].lower().replace("’", "'") for start, end in tree.spans)
    return [_SPELLINGS.get(word, word) for word in found]


def from_heads(heads: list[int]) -> list[Node]:
    """A root's head is -1. Several roots get a phrase above them. Words in a cycle are left out."""
    below: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads):
        below[head].append(word)
    order = list(below[-1])
    for word in order:
        order.extend(below[word])
    place = {word: number for number, word in enumerate(reversed(order))}
    nodes = [Node(tuple(map(place.__getitem__, below[word])), word) for word in place]
    return nodes + [Node(tuple(map(place.__getitem__, below[-1])))] * (len(below[-1]) > 1)


def binarised(tree: Tree) -> Tree:
    """Only leaves have words, and every phrase has two children.

    A head takes its dependents nearest first, those on its right before those on its left. A wider
    phrase is halved again and again. A phrase with one child merges with it.
    """
    nodes: list[Node] = []
    tops: list[int] = []

    def add(*children: int, word: int = -1) -> int:
        nodes.append(Node(children, word))
        return len(nodes) - 1

    def halve(parts: list[int]) -> int:
        middle = len(parts) // 2
        return add(halve(parts[:middle]), halve(parts[middle:])) if middle else parts[0]

    for children, word, label in tree.nodes:
        top = halve([tops[child] for child in children]) if word < 0 else add(word=word)
        if word >= 0:
            for child in (child for child in children if tree.nodes[child].word > word):
                top = add(top, tops[child])
            for child in (child for child in children[::-1] if tree.nodes[child].word < word):
                top = add(tops[child], top)
        if label is not None:
            nodes[top] = nodes[top]._replace(label=label)
        tops.append(top)
    return tree._replace(nodes=nodes)
