"""What differs between the families, as read from a Hub model's `config.json`."""

from dataclasses import dataclass
from typing import Any

from jaxsent.errors import UserError

FAMILIES = {
    "bert": "Bert",
    "distilbert": "DistilBert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
    "modernbert": "ModernBert",
}
"""Each `model_type`, with how transformers begins the names of its classes."""
ACTIVATIONS = "gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu", "tanh"


@dataclass(frozen=True)
class Architecture:
    family: str
    dim: int
    heads: int
    inner: int
    """The width of the feed-forward block."""
    positions: int
    """The most tokens in a text."""
    reach: tuple[int | None, ...]
    """For each layer, how far a token sees to either side. None is the whole text."""
    activation: str
    epsilon: float
    head_activation: str = "tanh"
    first_position: int = 0
    rotary: tuple[float, float] | None = None
    """The bases of rotary positions, in layers that see the whole text and in the others."""
    mean_pooling: bool = False

    @property
    def modern(self) -> bool:
        """Norms come first, the feed-forward block is gated, and there are no biases."""
        return self.family == "modernbert"


def read(config: dict[str, Any], name: str) -> Architecture:
    """`name` is the model's, for messages."""
    family = config.get("model_type")
    if family not in FAMILIES:
        raise UserError(
            f"{name} is a model of type '{family}', which jaxsent cannot run. It runs "
            f"{', '.join(FAMILIES)}; MiniLM is a bert."
        )
    try:
        found = {"distilbert": _distilbert, "modernbert": _modernbert}.get(family, _bert)(config)
    except (KeyError, TypeError) as error:
        raise UserError(f"The config.json of {name} is incomplete: {error}.") from None
    ropes = (config.get("rope_parameters") or {}).values() if found.modern else ()
    biases = (f"{part}_bias" for part in ("attention", "mlp", "norm", "classifier"))
    unsupported = {
        "code of its own (auto_map)": config.get("auto_map"),
        "is_decoder": config.get("is_decoder") or config.get("is_causal"),
        "relative positions": str(config.get("position_embedding_type")).startswith("relative"),
        "scaled rotary positions": config.get("rope_scaling")
        or any(own.get("rope_type", "default") != "default" for own in ropes),
        "biases": found.modern and any(map(config.get, biases)),
        "untied word embeddings": config.get("tie_word_embeddings") is False,
    }
    used = found.activation, found.head_activation
    unsupported |= {f"the activation {own}": own not in ACTIVATIONS for own in used}
    if feature := next((feature for feature, has in unsupported.items() if has), None):
        raise UserError(f"{name} is a {family} with {feature}, which jaxsent cannot run.")
    return found


def _bert(config: dict[str, Any]) -> Architecture:
    # RoBERTa counts positions from just after its padding token's id.
    first = 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1
    return Architecture(
        config["model_type"],
        config["hidden_size"],
        config["num_attention_heads"],
        config["intermediate_size"],
        config["max_position_embeddings"] - first,
        (None,) * config["num_hidden_layers"],
        config.get("hidden_act", "gelu"),
        config.get("layer_norm_eps", 1e-12),
        first_position=first,
    )


def _distilbert(config: dict[str, Any]) -> Architecture:
    return Architecture(
        "distilbert",
        config["dim"],
        config["n_heads"],
        config["hidden_dim"],
        config["max_position_embeddings"],
        (None,) * config["n_layers"],
        config.get("activation", "gelu"),
        1e-12,
        head_activation="relu",
    )


def _modernbert(config: dict[str, Any]) -> Architecture:
    """transformers 5 writes `layer_types` and `rope_parameters` in place of the earlier keys."""
    every, ropes = config.get("global_attn_every_n_layers", 3), config.get("rope_parameters") or {}
    local = [kind == "sliding_attention" for kind in config.get("layer_types") or ()]
    local = local or [layer % every > 0 for layer in range(config["num_hidden_layers"])]
    whole, near = (
        ropes.get(f"{kind}_attention", {}).get("rope_theta") or config[f"{earlier}_rope_theta"]
        for kind, earlier in (("full", "global"), ("sliding", "local"))
    )
    return Architecture(
        "modernbert",
        config["hidden_size"],
        config["num_attention_heads"],
        config["intermediate_size"],
        config["max_position_embeddings"],
        tuple(config["local_attention"] // 2 if own else None for own in local),
        config.get("hidden_activation", "gelu"),
        config.get("norm_eps", 1e-5),
        head_activation=config.get("classifier_activation", "gelu"),
        rotary=(whole, near),
        mean_pooling=config.get("classifier_pooling") == "mean",
    )
