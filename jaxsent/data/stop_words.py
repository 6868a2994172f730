"""English function words: scikit-learn's list, brought close to NLTK's, which the papers use."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

NEGATORS = {"not", "no", "without", "never", "hardly", "dont", "doesnt", "didnt", "cant", "wont"}
_AUXILIARIES = {"does", "did", "doing", "having", "just"}
_OPINION_WORDS = {"well", "top", "thin", "nothing", "please", "interest", "cry", "serious", "full"}
STOP_WORDS = (ENGLISH_STOP_WORDS | _AUXILIARIES) - _OPINION_WORDS - NEGATORS


def can_be_pivot(word: str) -> bool:
    """False for stop words, negators, contractions, numbers, marks and single Latin letters."""
    letter = len(word) == 1 and word.isascii()
    return word[0].isalpha() and not (
        "'" in word or letter or word in STOP_WORDS or word in NEGATORS
    )
