"""The vocabulary of an aspect model that is trained from scratch."""

from jaxsent.data.aspects.dataset import AspectData
from jaxsent.data.aspects.opinions import sentences
from jaxsent.data.sharing import shared
from jaxsent.data.text import Corpus, split
from jaxsent.encoders.lexicon import Lexicon, LexiconConfig, build_lexicon


@shared
def _corpus(data: AspectData, test_vocabulary: bool) -> Corpus:
    """Dev adds no words, so that it meets unknown ones as often as new text will."""
    parts = [data.train, *[data.dev] * test_vocabulary]
    texts = [sentence.text for part in parts for sentence in sentences(part.reviews)]
    return split(texts + data.test_texts * test_vocabulary, marks=True)


def lexicon_of(config: LexiconConfig, data: AspectData, seed: int) -> Lexicon:
    return build_lexicon(config, _corpus(data, config.test_vocabulary), seed)
