"""The SemEval data sets, by `data.name`. TFDS loads only when one is read."""

from dataclasses import dataclass

from jaxsent.data.aspects.opinions import Annotations
from jaxsent.errors import UserError, suggest

_BOTH, _TERMS, _CATEGORIES = ("terms", "categories"), ("terms",), ("categories",)


@dataclass(frozen=True)
class SemevalSet:
    name: str
    kinds: tuple[str, ...]
    train: str | None
    test: str
    """File names, in the folder of the set's year."""
    trains_on: str | None = None
    """The set whose training file stands in for a missing one."""
    summaries: str | None = None
    """The set that annotates the same reviews as wholes."""


_SETS = [
    SemevalSet(
        "semeval14_restaurants", _BOTH, "Restaurants_Train_v2.xml", "Restaurants_Test_Gold.xml"
    ),
    SemevalSet("semeval14_laptops", _TERMS, "Laptop_Train_v2.xml", "Laptops_Test_Gold.xml"),
    SemevalSet(
        "semeval15_restaurants",
        _BOTH,
        "ABSA-15_Restaurants_Train_Final.xml",
        "ABSA15_Restaurants_Test.xml",
    ),
    SemevalSet(
        "semeval15_laptops",
        _CATEGORIES,
        "ABSA-15_Laptops_Train_Data.xml",
        "ABSA15_Laptops_Test.xml",
    ),
    SemevalSet(
        "semeval15_hotels", _BOTH, None, "ABSA15_Hotels_Test.xml", trains_on="semeval15_restaurants"
    ),
    SemevalSet(
        "semeval16_restaurants",
        _BOTH,
        "ABSA16_Restaurants_Train_SB1_v2.xml",
        "EN_REST_SB1_TEST.xml.gold",
        summaries="semeval16_restaurants_text",
    ),
    SemevalSet(
        "semeval16_laptops",
        _CATEGORIES,
        "ABSA16_Laptops_Train_SB1_v2.xml",
        "EN_LAPT_SB1_TEST_.xml.gold",
        summaries="semeval16_laptops_text",
    ),
    SemevalSet(
        "semeval16_restaurants_text",
        _CATEGORIES,
        "ABSA16_Restaurants_Train_English_SB2.xml",
        "EN_REST_SB2_TEST.xml.gold",
    ),
    SemevalSet(
        "semeval16_laptops_text",
        _CATEGORIES,
        "ABSA16_Laptops_Train_English_SB2.xml",
        "EN_LAPT_SB2_TEST.xml.gold",
    ),
    *(
        SemevalSet(
            f"semeval16_restaurants_{language}",
            _BOTH,
            f"multilingual/restaurants_train_{language}.xml",
            f"multilingual/restaurants_test_{language}.xml",
        )
        for language in ("dutch", "french", "russian", "spanish", "turkish")
    ),
]
SETS = {own.name: own for own in _SETS}


def find(name: str, key: str) -> SemevalSet:
    if name.casefold() not in SETS:
        raise UserError(
            f"{key}: there is no data set '{name}' with aspects. {suggest(name, SETS)} "
            "For your own files, use data.train."
        )
    return SETS[name.casefold()]


def read(name: str, split: str) -> Annotations:
    """A split, with its review-level annotation where there is one."""
    from jaxsent.data.builtin import semeval

    found = semeval.read(name, split)
    if other := SETS[name].summaries:
        summaries = {review.id: review.summary for review in semeval.read(other, split).reviews}
        return found._replace(
            reviews=[r._replace(summary=summaries.get(r.id)) for r in found.reviews]
        )
    return found
