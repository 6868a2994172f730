"""Finding opinions in bulk: `python -m benchmarks.extraction RUN --json FILE`.

A run of `aspects` reads restaurant test sentences, beside SetFit's ABSA model on the same encoder.
That needs `setfit[absa]` and spaCy's `en_core_web_sm`.
"""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxsent import api
from jaxsent.api.job import environment
from jaxsent.api.model import rehearsed
from jaxsent.data.aspects.opinions import Sentence, sentences
from jaxsent.data.builtin import semeval_sets
from jaxsent.engine.measuring import Meter
from jaxsent.files import write_json

_FITTED = 100


def setfit(encoder: str, train: list[Sentence]) -> Callable[[list[str]], Any]:
    """Only its heads are fitted. They decide how many spans meet the second model."""
    from setfit import AbsaModel
    from transformers import PreTrainedModel

    # transformers looks for kernels to download, and SetFit has no way to tell it not to.
    PreTrainedModel.set_use_kernels = lambda *_, **__: None  # type: ignore[method-assign]
    model = AbsaModel.from_pretrained(encoder, encoder, spacy_model="en_core_web_sm")
    docs, spans = model.aspect_extractor([sentence.text for sentence in train])
    found = [
        next((o.polarity for o in sentence.opinions if o.target == doc[span].text), None)
        for sentence, doc, own in zip(train, docs, spans, strict=True)
        for span in own
    ]
    texts = list(model.aspect_model.prepend_aspects(docs, spans))
    model.aspect_model.model_head.set_params(class_weight="balanced")
    model.aspect_model.fit(texts, [int(own is not None) for own in found], 1)
    model.polarity_model.fit([*itertools.compress(texts, found)], [*filter(None, found)], 1)
    return model.predict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--json", type=Path, metavar="FILE", help="Write the results here.")
    options, name = parser.parse_args(), "semeval14_restaurants"
    train, test = (
        [*sentences(semeval_sets.read(name, part).reviews)] for part in ("train", "test")
    )
    model: Any = api.load(options.run)
    sides = {
        "jaxsent": model.predict,
        "SetFit": setfit(model.config.model.encoder, train[:_FITTED]),
    }
    rows, turns = {}, itertools.count()
    for side, predict in sides.items():

        def work(predict: Any = predict) -> int:
            predict(texts := rehearsed([sentence.text for sentence in test], next(turns)))
            return len(texts)

        rows[side] = Meter(work).measure(9)["steps_per_second"]
        print(f"{side}: {rows[side]:,.0f} sentences a second")
    if options.json:
        write_json(options.json, {"extraction": rows, **environment()})


if __name__ == "__main__":
    main()
