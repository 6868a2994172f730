"""One verdict for each text on each of some aspects, whether or not training had them."""

from collections.abc import Sequence

import numpy as np

from jaxsent.data.aspects.opinions import (
    NOT_MENTIONED,
    Opinion,
    Review,
    edited,
    replaced,
    sentences,
)
from jaxsent.data.aspects.passages import Passages
from jaxsent.methods.aspect.analyst import Analyst
from jaxsent.methods.aspect.reader import Query


def survey(analyst: Analyst, reviews: Sequence[Review], names: Sequence[str]) -> list[Review]:
    """The model's own categories are found as it learned to, and other names by its matcher."""
    scheme, bare = analyst.scheme, edited(reviews, lambda _: None)
    known = [name for name in names if scheme.category_number(name)]
    asked = [scheme.spelled(Opinion(category=name)) for name in known]
    judged = analyst.judge(replaced(bare, (asked for _ in sentences(bare))), screen=True)
    matched = _matched(analyst, bare, [name for name in names if name not in known])
    lists = []
    for sentence, own in zip(sentences(judged), matched, strict=True):
        every = dict(zip(known, sentence.opinions, strict=True)) | own
        absent = (Opinion(category=name, polarity=NOT_MENTIONED) for name in names)
        found = [every.get(name, one) for name, one in zip(names, absent, strict=True)]
        lists.append(found if sentence.text.strip() else [])
    return replaced(bare, lists)


def _matched(
    analyst: Analyst, reviews: Sequence[Review], names: Sequence[str]
) -> list[dict[str, Opinion]]:
    """A text's polarity is the mean over its passages on the aspect. The closest is shown."""
    passages = Passages(reviews, analyst.reader.limit, by_sentence=True)
    owner = [n for n in range(len(passages.sentences)) for _ in passages.of(n)]
    lists: list[list[Opinion]] = [[] for _ in passages.sentences]
    queries, places, weights = [], [], dict[tuple[int, str], list[float]]()
    mentions = analyst.matcher.mentions(passages.texts, names) if names else []
    for name, own in zip(names, mentions, strict=True):
        for passage, span, score in own:
            number, shown = owner[passage], passages.spans[passage]
            start, end = (span[0] + shown[0], span[1] + shown[0]) if span else (0, 0)
            target = passages.sentences[number].text[start:end] or None
            queries.append(Query(passage, span if analyst.scheme.terms else None, 0))
            places.append((number, len(lists[number])))
            lists[number].append(Opinion(target, start, end, name, passage=shown))
            weights.setdefault((number, name), []).append(score)
    analyst.answer(passages, queries, places, lists)
    found: list[dict[str, Opinion]] = [{} for _ in lists]
    for (number, name), scores in weights.items():
        some = [opinion for opinion in lists[number] if opinion.category == name]
        shares = np.average([opinion.probabilities for opinion in some], 0, scores)
        found[number][name] = some[int(np.argmax(scores))]._replace(
            polarity=analyst.scheme.classes[shares.argmax()], probabilities=shares.tolist()
        )
    return found
