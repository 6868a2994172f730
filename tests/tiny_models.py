"""Hub folders of every family, at a tiny size and with random weights."""

import json

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from jaxsent.data.text import split
from jaxsent.encoders.transformer import architecture, names
from tests.helpers import reviews

DIM, INNER, POSITIONS = 16, 24, 130
_BERT = {"hidden_size": DIM, "intermediate_size": INNER, "num_attention_heads": 2}
_BERT |= {"num_hidden_layers": 2, "max_position_embeddings": POSITIONS, "layer_norm_eps": 1e-5}
_MODERN = {"local_attention": 8, "global_rope_theta": 900.0, "local_rope_theta": 50.0}
_MODERN |= dict.fromkeys(["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2)
CONFIGS = {
    "bert": _BERT,
    "distilbert": {"dim": DIM, "hidden_dim": INNER, "n_heads": 2, "n_layers": 2}
    | {"max_position_embeddings": POSITIONS},
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "modernbert": _BERT | _MODERN | {"num_hidden_layers": 4, "classifier_pooling": "mean"},
}


def tokenizer():
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = split(reviews("hotels")[0] + reviews("gadgets")[0]).words
    entries = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *letters, *words, "."]
    entries = dict.fromkeys([*entries, *(f"##{letter}" for letter in letters)])
    made = Tokenizer(models.WordPiece({word: n for n, word in enumerate(entries)}))
    made.normalizer, made.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.BertPreTokenizer()
    made.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    made.add_special_tokens(list(entries)[:5])
    return made


def config_of(family, vocabulary):
    return CONFIGS[family] | {"model_type": family, "vocab_size": vocabulary, "pad_token_id": 1}


def write_model(folder, family="distilbert", labels=None, **changes):
    """With `labels`, a classifier. This needs no PyTorch."""
    folder.mkdir()
    (made := tokenizer()).save(str(folder / "tokenizer.json"))
    config, rng = config_of(family, size := made.get_vocab_size()), np.random.default_rng(0)
    rows = {"words": size, "positions": POSITIONS, "types": 2, "word_head": size}
    rows |= {"up": INNER, "gate": INNER, "classifier": len(labels or ())}
    tensors = {}
    for ours, source in names.sources(architecture.read(config, "")).items():
        *_, module, kind = ours.split("/")
        shape = [source.parts * rows.get(kind if module == "embeddings" else module, DIM)]
        shape += [INNER if module == "down" else DIM] * (kind not in ("bias", "scale"))
        if shape[0]:
            spread = {"words": 1, "kernel": 0.25}.get(kind, 0.1)
            tensors[source.name] = rng.normal(kind == "scale", spread, shape).astype(np.float32)
    if labels:
        start = architecture.FAMILIES[family]
        config |= {"architectures": [f"{start}ForSequenceClassification"]}
        config |= {"id2label": dict(enumerate(labels))}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder
