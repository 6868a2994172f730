"""SemEval's XML: the layout of 2014, and that of 2015 and 2016 at either level."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

from jaxsent.data.aspects.opinions import IMPLICIT, Annotations, Opinion, Review, Sentence
from jaxsent.data.tables.opening import read_bytes
from jaxsent.data.tables.table import MAX_CHARACTERS
from jaxsent.errors import UserError

_ITEMS = ("aspectterm", "aspectcategory", "opinion")
_FORBIDDEN = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def named(path: str | Path) -> bool:
    """The organisers' gold files end in .xml.gold."""
    return Path(path).name.lower().removesuffix(".gz").endswith((".xml", ".xml.gold"))


def read(path: str | Path) -> Annotations:
    return parse(read_bytes(Path(path).expanduser()), str(path))


def parse(data: bytes, name: str) -> Annotations:
    root = _tree(data, name)
    if root.tag not in ("sentences", "reviews", "review"):
        raise UserError(
            f"{name} is not SemEval XML: its root is <{root.tag}>, not <sentences> or <Reviews>."
        )
    if root.tag == "sentences":
        found = _sentences(root, "", name)
        reviews = [Review(sentence.id, [sentence]) for sentence in found]
    else:
        reviews = [_review(node, n, name) for n, node in enumerate(root.iter("review"), start=1)]
    if not any(review.sentences for review in reviews):
        raise UserError(f"{name} holds no <sentence>. Add at least one.")
    return Annotations(name, reviews, root.tag == "sentences" and root.find(".//opinion") is None)


def _tree(data: bytes, name: str) -> Element:
    """Names come out in lower case. ElementTree's own parser cannot refuse entities."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    place = "before the first sentence"

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal place
        node = builder.start(tag.lower(), {key.lower(): value for key, value in attributes.items()})
        if node.tag == "sentence":
            place = f"in sentence {node.get('id', 'with no id')}"

    def end(tag: str) -> None:
        nonlocal place
        if builder.end(tag.lower()).tag == "sentence":
            place = place.replace("in", "after", 1)

    def refuse(entity: str, *_: Any) -> None:
        raise UserError(
            f"{name} has the entity '{entity}' of its own {place}, and such entities are never "
            "fetched or expanded. Write its text out, and remove the <!DOCTYPE>."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.buffer_text = builder.data, True
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(data.lstrip(), True)
    except UserError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise UserError(
            f"{name} is not well-formed XML {place}: {error}. Close every tag, write & and < as "
            "&amp; and &lt;, and save it in UTF-8."
        ) from None
    return builder.close()


def _review(node: Element, number: int, name: str) -> Review:
    rid, block, summary = node.get("rid", str(number)), node.find("opinions"), None
    if block is not None:
        summary = [_opinion(item, f"{name}, review {rid}") for item in block.iter("opinion")]
    return Review(rid, _sentences(node, f"{rid}:", name), summary)


def _sentences(parent: Element, prefix: str, name: str) -> list[Sentence]:
    found = []
    for number, node in enumerate(parent.iter("sentence")):
        own = node.get("id", f"{prefix}{number}")
        where, body = f"{name}, sentence {own}", node.find("text")
        if body is None or len(body):
            raise UserError(f"{where} needs one <text> with no tags inside. Write < as &lt;.")
        if len(text := body.text or "") > MAX_CHARACTERS:
            raise UserError(f"{where} is over the limit of {MAX_CHARACTERS:,} characters.")
        items = [_opinion(item, where) for item in node.iter() if item.tag in _ITEMS]
        found.append(Sentence(own, text, items, node.get("outofscope", "").upper() != "TRUE"))
    return found


def _opinion(node: Element, where: str) -> Opinion:
    target = node.get("term") or node.get("target") or None
    unplaced = node.get("from", "0") == node.get("to", "0")
    if node.tag == "opinion" and IMPLICIT in (target, unplaced and str(target).upper()):
        target = None
    try:
        start, end = (int(node.get(key) or ("" if target else 0)) for key in ("from", "to"))
    except ValueError:
        raise UserError(f"{where}: an opinion needs whole numbers as 'from' and 'to'.") from None
    category, polarity = (node.get(key, "").strip() or None for key in ("category", "polarity"))
    if not (target or category):
        raise UserError(f"{where} has an opinion with neither a target nor a category.")
    return Opinion(target, start, end, category, polarity)


def render(annotations: Annotations, targets: bool) -> bytes:
    """With `targets`, an opinion that has none is written with NULL, as for restaurants.

    A character that XML cannot hold becomes U+FFFD, so offsets stay right.
    """
    root = Element("sentences" if annotations.isolated else "Reviews")
    for review in annotations.reviews:
        node = root if annotations.isolated else SubElement(root, "Review", rid=review.id)
        parent = root if annotations.isolated else SubElement(node, "sentences")
        for sentence in review.sentences:
            scope = {} if sentence.in_scope else {"OutOfScope": "TRUE"}
            own = SubElement(parent, "sentence", {"id": sentence.id, **scope})
            SubElement(own, "text").text = sentence.text
            if annotations.isolated:
                terms = [o for o in sentence.opinions if o.target]
                _add(own, "aspectTerms", "aspectTerm", terms, "term")
                categories = [o for o in sentence.opinions if not o.target]
                _add(own, "aspectCategories", "aspectCategory", categories, None)
            else:
                _add(own, "Opinions", "Opinion", sentence.opinions, "target" if targets else None)
        if review.summary is not None:
            _add(node, "Opinions", "Opinion", review.summary, None)
    ElementTree.indent(root)
    text = _FORBIDDEN.sub("\ufffd", ElementTree.tostring(root, "unicode"))
    # A parser would read a bare carriage return and line feed as one character.
    text = text.replace("\r", "&#13;")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _add(parent: Element, block: str, tag: str, items: Any, target: str | None) -> None:
    node = SubElement(parent, block) if items else parent
    for item in items:
        values = {"category": item.category, "polarity": item.polarity}
        if target:
            values = {target: item.target or IMPLICIT, **values, "from": item.start, "to": item.end}
        SubElement(node, tag, {key: str(v) for key, v in values.items() if v is not None})
