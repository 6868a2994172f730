"""Trees in Penn Treebank brackets and in CoNLL-U. A tree's label is that of its root."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from jaxsent.data.examples import Examples
from jaxsent.data.tables.opening import read_text, suffix_of
from jaxsent.data.trees.tree import MAX_WORDS, Node, Parsed, from_heads
from jaxsent.errors import UserError

_BRACKETS, _CONLLU = (".ptb", ".mrg", ".tree", ".trees"), (".conllu", ".conll")
# Only ASCII white space separates, since a word of SST may hold a no-break space.
_PART = re.compile(r"\((?:\s*([^\s()]+)(?!\s*\))(?=[\s(]|$)|([^\s()]*))|\)|[^\s()]+", re.ASCII)
_NESTED = re.compile(r"\s*(\(\s*[^\s()]*\s*\(|\(\d [^\s()]+\)\s*$)", re.MULTILINE)
_LABEL = re.compile(r"#\s*(?:label|sentiment)\s*[=:]\s*(.*\S)", re.IGNORECASE)
_MAX_DEPTH = 2 * MAX_WORDS
Found = Iterator[tuple[int, Parsed]]
"""Each tree, with the line on which it starts."""


def read(path: str | Path) -> Examples | None:
    """None if the file is not one of trees. A .txt file is, if it opens as a tree does."""
    path = Path(path).expanduser()
    if (suffix := suffix_of(path)) not in (*_BRACKETS, *_CONLLU, ".txt"):
        return None
    if suffix == ".txt" and not _NESTED.match(read_text(path, 10_000)):
        return None
    text = read_text(path)
    reader = conllu if suffix in _CONLLU else brackets
    return collect(str(path), reader(str(path), re.split(r"\r\n?|\n", text)))


def in_cell(text: str) -> Parsed | None:
    """The tree that a table's cell or a listed text holds in brackets, if it does."""
    if not (_NESTED.match(text) and text.rstrip().endswith(")")):
        return None
    try:
        found = [own for _, own in brackets("", [text])]
    except UserError:
        return None
    return found[0]


def collect(name: str, found: Iterable[tuple[int, Parsed]]) -> Examples:
    if not (pairs := list(found)):
        raise UserError(f"{name} holds no tree. Add at least one.")
    labels = [text.tree.nodes[-1].label for _, text in pairs]
    return Examples([text for _, text in pairs], [*labels], name, [line for line, _ in pairs])


def _too_large(name: str, line: int) -> UserError:
    return UserError(
        f"{name}, line {line}: the tree is over the limit of {MAX_WORDS} words, or is nested over "
        f"{_MAX_DEPTH:,} deep. Split it."
    )


def brackets(name: str, lines: Iterable[str]) -> Found:
    """A tree may go on over indented lines. A phrase's label follows its opening bracket."""
    opened: list[tuple[str | None, list[int]]] = []
    words: list[str] = []
    nodes: list[Node] = []
    start, traced = 0, False

    def unbalanced(line: int, problem: str) -> UserError:
        return UserError(
            f"{name}, line {line} has unbalanced brackets: {problem}. Write a bracket in the text "
            "as -LRB- or -RRB-, and indent the later lines of a tree."
        )

    for number, line in enumerate(lines, start=1):
        if opened and line.startswith("("):
            break
        for part in _PART.finditer(line):
            if part[0][0] == "(":
                if number == start and not opened:
                    raise unbalanced(number, "its tree ends before the line does")
                start = start if opened else number
                opened.append((part[1] or part[2] or None, []))
            elif not opened:
                raise unbalanced(number, f"'{part[0][:40]}' is outside every tree")
            elif opened[-1][0] == "-NONE-" and part[0] != ")":
                traced = True
            elif part[0] != ")":
                opened[-1][1].append(len(nodes))
                nodes.append(Node((), len(words)))
                words.append(part[0])
            else:
                label, children = opened.pop()
                if not children and traced and opened:
                    continue  # A treebank's trace is no word, and a phrase of traces is no phrase.
                if not children:
                    raise unbalanced(number, "a pair holds no word")
                if len(children) > 1:
                    nodes.append(Node(tuple(children), label=label))
                elif label:
                    nodes[-1] = nodes[-1]._replace(label=label)
                if opened:
                    opened[-1][1].append(len(nodes) - 1)
                else:
                    yield start, Parsed.of(words, nodes)
                    words, nodes, traced = [], [], False
            if len(words) > MAX_WORDS or len(opened) > _MAX_DEPTH:
                raise _too_large(name, start)
    if opened:
        raise unbalanced(start, f"{len(opened)} of them never closed")


def conllu(name: str, lines: Iterable[str]) -> Found:
    """A sentence's label is in a comment, as in `# label = positive`."""
    rows: list[tuple[int, list[str]]] = []
    label = None
    for number, line in enumerate([*lines, ""], start=1):
        if line.lstrip().startswith("#"):
            label = found[1] if (found := _LABEL.match(line.strip())) else label
        elif line.strip():
            cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None)]
            # A range stands for words that follow it, and a decimal for one that is left out.
            if not re.fullmatch(r"\d+[-.]\d+", cells[0]):
                rows.append((number, cells))
            if len(rows) > MAX_WORDS:
                raise _too_large(name, rows[0][0])
        elif rows:
            yield rows[0][0], _sentence(name, rows, label)
            rows, label = [], None


def _sentence(name: str, rows: list[tuple[int, list[str]]], label: str | None) -> Parsed:
    heads = {str(word): word - 1 for word in range(len(rows) + 1)}
    for word, (line, cells) in enumerate(rows, start=1):
        if len(cells) < 7 or cells[0] != str(word) or not cells[1]:
            raise UserError(
                f"{name}, line {line} should be word {word} of its sentence, in CoNLL-U's ten "
                "columns. Put a blank line between sentences."
            )
        if cells[6] not in heads:
            raise UserError(
                f"{name}, line {line} has the head '{cells[6][:40]}'. Give 0 for the root, or the "
                f"number of one of the sentence's {len(rows)} words."
            )
    own = [heads[cells[6]] for _, cells in rows]
    nodes = from_heads(own)
    if lost := set(range(len(rows))) - {node.word for node in nodes}:
        word = min(lost)
        for _ in rows:
            word = own[word]
        raise UserError(
            f"{name}, line {rows[word][0]}: the heads form a cycle through this word. Correct "
            "them, so that every word leads to the root, whose head is 0."
        )
    nodes[-1] = nodes[-1]._replace(label=label)
    return Parsed.of([cells[1] for _, cells in rows], nodes)
