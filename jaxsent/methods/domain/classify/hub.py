"""Classifiers in the Hub's layout: using one as it is, and exporting ours."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from jaxsent.data.hub import REMEDY
from jaxsent.encoders.transformer import names, pretrained
from jaxsent.encoders.transformer.architecture import FAMILIES
from jaxsent.encoders.transformer.pretrained import CONFIG, TOKENIZER, WEIGHTS, Pretrained
from jaxsent.errors import UserError
from jaxsent.methods.base import Saved
from jaxsent.methods.tuning import HEADS

_CARD = """\
---
library_name: transformers
pipeline_tag: text-classification
tags: [jaxsent]
---

# A classifier of reviews

Fine-tuned from `{encoder}` with jaxsent. The terms of that model, and of the training
data, apply to this one. Its labels are {labels}.

```python
from transformers import pipeline

classify = pipeline("text-classification", "FOLDER", model_kwargs={{"use_kernels": False}})
classify(["Leaks after a week."], truncation=True)
```

transformers reads only the start of a text of over {limit} tokens, where jaxsent reads its head
and tail. The model knows the domains that it was trained on: check it on labelled rows of another.
"""


def saved(model: Pretrained, weights: dict[str, Any]) -> Saved:
    used = weights.keys() - {"word_head", HEADS}
    return Saved({part: weights[part] for part in sorted(used)}, model.files)


def classifier(name: str, remedy: str = REMEDY) -> tuple[list[str], Saved]:
    """The labels and the weights of a Hub model that was tuned to give a text one label."""
    model = pretrained.load(name, remedy)
    kind, tuned = model.config.get("problem_type"), model.config.get("architectures") or [""]
    if "classifier" not in model.weights or not tuned[0].endswith("ForSequenceClassification"):
        raise UserError(
            f"{name} is an encoder with no classifier of texts. Train one with "
            f"`jaxsent train classify model.encoder={name} data.train=FILE`."
        )
    count = len(model.weights["classifier"]["bias"])
    if count < 2 or kind not in (None, "single_label_classification"):
        raise UserError(f"{name} gives a score or several labels, and not one label for a text.")
    named = model.config.get("id2label", {})
    labels = [named.get(str(number), f"LABEL_{number}") for number in range(count)]
    return labels, saved(model, model.weights)


def export(own: Saved, labels: Sequence[str], encoder: str, limit: int) -> dict[str, bytes]:
    """The files of a folder that transformers loads."""
    model = Pretrained(own.files, own.weights)
    flat, parts = traverse_util.flatten_dict(own.weights, sep="/"), dict[str, list[np.ndarray]]()
    for ours, source in names.sources(model.architecture).items():
        if ours in flat:
            tensor = flat[ours].T if ours.endswith("kernel") else flat[ours]
            parts.setdefault(source.name, []).append(tensor)
    tensors = {name: np.ascontiguousarray(np.concatenate(some)) for name, some in parts.items()}
    outdated = "_name_or_path", "torch_dtype", "finetuning_task", "num_labels", "_num_labels"
    config = {key: value for key, value in model.config.items() if key not in outdated} | {
        "architectures": [f"{FAMILIES[model.architecture.family]}ForSequenceClassification"],
        "id2label": dict(enumerate(labels)),
        "label2id": {label: number for number, label in enumerate(labels)},
        "problem_type": "single_label_classification",
        "dtype": "float32",
    }
    limit = min(limit, model.architecture.positions)
    tokenizer = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": limit,
        "pad_token": model.splitter.spelling(model.config.get("pad_token_id") or 0),
        "split_special_tokens": True,
    }
    listed = ", ".join(f"`{' '.join(label.replace('`', ' ').split())}`" for label in labels)
    card = _CARD.format(encoder=encoder, labels=listed, limit=limit)
    return {
        WEIGHTS: safetensors.numpy.save(tensors, {"format": "pt"}),
        CONFIG: json.dumps(config, indent=1).encode(),
        TOKENIZER: model.splitter.definition(),
        "tokenizer_config.json": json.dumps(tokenizer, indent=1).encode(),
        "README.md": card.encode(),
    }
