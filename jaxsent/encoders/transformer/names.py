"""Where each of our tensors stands in a Hub checkpoint. Loading and exporting share this."""

from typing import NamedTuple

from jaxsent.encoders.transformer.architecture import Architecture


class Source(NamedTuple):
    name: str
    part: int = 0
    parts: int = 1
    """The Hub's tensor may hold several of ours, one after another along its first axis."""


_TABLES = {
    "embeddings/words": "embeddings.word_embeddings",
    "embeddings/positions": "embeddings.position_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
}
_BERT_TRUNK = _TABLES | {"embeddings/types": "embeddings.token_type_embeddings"}
_BERT_LAYER = {
    **{name: f"attention.self.{name}" for name in ("query", "key", "value")},
    "output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "feed_norm": "output.LayerNorm",
}


class _Family(NamedTuple):
    prefix: str
    trunk: dict[str, str]
    layers: str
    layer: dict[str, str | Source]
    pooler: str
    classifier: str
    word_head: tuple[str, str, str]
    """Its dense layer, its norm, and what holds its bias."""


_ROBERTA = _Family(
    "roberta",
    _BERT_TRUNK,
    "encoder.layer",
    {**_BERT_LAYER},
    "classifier.dense",
    "classifier.out_proj",
    ("lm_head.dense", "lm_head.layer_norm", "lm_head"),
)
_FAMILIES = {
    "bert": _ROBERTA._replace(
        prefix="bert",
        pooler="bert.pooler.dense",
        classifier="classifier",
        word_head=(
            "cls.predictions.transform.dense",
            "cls.predictions.transform.LayerNorm",
            "cls.predictions",
        ),
    ),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": _Family(
        "distilbert",
        _TABLES,
        "transformer.layer",
        {
            **{name: f"attention.{name[0]}_lin" for name in ("query", "key", "value")},
            "output": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "up": "ffn.lin1",
            "down": "ffn.lin2",
            "feed_norm": "output_layer_norm",
        },
        "pre_classifier",
        "classifier",
        ("vocab_transform", "vocab_layer_norm", "vocab_projector"),
    ),
    "modernbert": _Family(
        "model",
        {
            "embeddings/words": "embeddings.tok_embeddings",
            "embedding_norm": "embeddings.norm",
            "final_norm": "final_norm",
        },
        "layers",
        {
            **{own: Source("attn.Wqkv", n, 3) for n, own in enumerate(("query", "key", "value"))},
            "output": "attn.Wo",
            "attention_norm": "attn_norm",
            **{own: Source("mlp.Wi", n, 2) for n, own in enumerate(("up", "gate"))},
            "down": "mlp.Wo",
            "feed_norm": "mlp_norm",
        },
        "head.dense",
        "classifier",
        ("head.dense", "head.norm", "decoder"),
    ),
}


def prefix(architecture: Architecture) -> str:
    """A checkpoint with a head puts this before the names of the trunk. A bare one does not."""
    return _FAMILIES[architecture.family].prefix + "."


def sources(architecture: Architecture) -> dict[str, Source]:
    """By our paths, such as "layer_0/query/kernel". The Hub's kernels are transposed."""
    family, start, modern = (
        _FAMILIES[architecture.family],
        prefix(architecture),
        architecture.modern,
    )
    modules = {ours: Source(start + theirs) for ours, theirs in family.trunk.items()}
    for number in range(len(architecture.reach)):
        for ours, theirs in family.layer.items():
            name, *part = Source(theirs) if isinstance(theirs, str) else theirs
            whole = f"{start}{family.layers}.{number}.{name}"
            modules[f"layer_{number}/{ours}"] = Source(whole, *part)
    heads = {"pooler/dense": family.pooler, "classifier": family.classifier}
    heads |= {"word_head/dense": family.word_head[0], "word_head/norm": family.word_head[1]}
    if modern:
        heads["pooler/norm"] = "head.norm"
        del modules["layer_0/attention_norm"]
    modules |= {ours: Source(theirs) for ours, theirs in heads.items()}

    found = {"word_head/bias": Source(f"{family.word_head[2]}.bias")}
    for ours, source in modules.items():
        table = ours.startswith("embeddings/")
        weight = ours if table else f"{ours}/{'scale' if ours.endswith('norm') else 'kernel'}"
        found[weight] = source._replace(name=f"{source.name}.weight")
        if not table and (not modern or ours == "classifier"):
            found[f"{ours}/bias"] = source._replace(name=f"{source.name}.bias")
    return found
