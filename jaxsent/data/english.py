"""spaCy's English model, which is an optional extra."""

import functools
from typing import Any

from jaxsent.errors import UserError


@functools.cache
def pipeline(part: str, asker: str, remedy: str) -> Any:
    """With only `part` enabled. `asker` needs it, and `remedy` is the way to do without."""
    try:
        import spacy

        return spacy.load("en_core_web_sm", enable=["tok2vec", part])
    except (ImportError, OSError):
        raise UserError(
            f"{asker} needs spaCy and its English model. Install jaxsent's spacy extra and "
            f"run `python -m spacy download en_core_web_sm`, or {remedy}."
        ) from None


def document(nlp: Any, words: list[str]) -> Any:
    from spacy.tokens import Doc

    return Doc(nlp.vocab, words)
