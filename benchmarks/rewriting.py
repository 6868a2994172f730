"""Score rewriters under two judges: `python -m benchmarks.rewriting NAME=RUN... --json FILE`.

The first run gives the benchmark and the TextCNN. The second judge is DistilBERT, tuned on SST-2.
Rows for copying, appending, antonyms, people and the published systems are added.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from jaxsent import api
from jaxsent.data import labels
from jaxsent.data.builtin.builders import POLARITIES, pinned
from jaxsent.data.rewriting import dataset
from jaxsent.files import write_json
from jaxsent.methods.rewrite.baselines import antonyms

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
PUBLISHED = {
    "CAAE": "CrossAlignment_Shen",
    "MDAL": "Multidecoder_Fu",
    "Cycled RL": "UnpairedRL_Xu",
    "DualRL": "DualRL",
}


def published(folder: str) -> list[str]:
    """A system's outputs for the Yelp test sentences, as Luo et al. (2019) collected them."""
    files = (pinned(f"yelp-transfer/outputs/{folder}/test.{label}.tsf") for label in (0, 1))
    return [line for data in files for line in data.decode().removesuffix("\n").split("\n")]


def test_set(name: str) -> dataset.Gold:
    found = dataset.benchmark(name, "evaluation", "test")
    return dataset.Gold(found.texts, labels.encode(found, POLARITIES), dataset.references(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="+", metavar="NAME=RUN", help="A row's name, and a run folder."
    )
    parser.add_argument(
        "--json", type=Path, required=True, metavar="FILE", help="Write the rows here."
    )
    options = parser.parse_args()
    models: dict[str, Any] = {
        name: api.load(run) for name, _, run in (own.rpartition("=") for own in options.runs)
    }
    first = next(iter(models.values()))
    gold, judge = test_set(first.config.data.name), first.rewriter.judge
    ends = np.array([" but wonderful", " but worthless"])[gold.labels]
    systems = {
        "Copy the input": gold.texts,
        "Append two words": [*map(str.__add__, gold.texts, ends)],
    }
    rewriters = {"Antonyms": antonyms.of(judge)} | {
        name: own.rewriter for name, own in models.items()
    }
    systems |= {
        name: [r.text for r in own(gold.texts, 1 - gold.labels)] for name, own in rewriters.items()
    }
    if first.config.data.name == "yelp_transfer":
        systems |= {f"{name}, authors' outputs": published(own) for name, own in PUBLISHED.items()}
    distilbert, rows = api.load(DISTILBERT), []
    for name, outputs in (systems | {"People": gold.references[0]}).items():
        own = gold._replace(references=[]) if name == "People" else gold
        # An empty output has no label, and so counts as not changed.
        found = [row["predicted_label"] for row in distilbert.predict(outputs)]
        second = judge.scores(own, outputs, np.array(distilbert.labels)[1 - gold.labels] == found)
        rows.append({"system": name, "text_cnn": judge.scores(own, outputs), "distilbert": second})
        print(f"{name}: accuracy {second['accuracy']:.3f}, G {second['g_score']:.1f}")
    write_json(options.json, {"systems": rows})


if __name__ == "__main__":
    main()
