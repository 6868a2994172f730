"""The methods, by the name that a config gives in its `method` key."""

from jaxsent.methods.base import Classifier, Method, Saved, Trained
from jaxsent.methods.registry import Registry

__all__ = ["METHODS", "Classifier", "Method", "Saved", "Trained", "get"]

METHODS = Registry(
    "method",
    "jaxsent.methods",
    {
        "absa": "jaxsent.methods.aspect.absa:METHOD",
        "acan": "jaxsent.methods.domain.acan:METHOD",
        "amn": "jaxsent.methods.domain.baselines.amn:METHOD",
        "antonyms": "jaxsent.methods.rewrite.baselines.antonyms:METHOD",
        "aspect_svm": "jaxsent.methods.aspect.svm:METHOD",
        "aspects": "jaxsent.methods.aspect.tuned:METHOD",
        "atae_lstm": "jaxsent.methods.aspect.lstm:METHOD",
        "autoencoder": "jaxsent.methods.autoencoder:METHOD",
        "caae": "jaxsent.methods.rewrite.baselines.caae:METHOD",
        "classify": "jaxsent.methods.domain.classify:METHOD",
        "cnn_aux": "jaxsent.methods.domain.baselines.cnn_aux:METHOD",
        "cycled_rl": "jaxsent.methods.rewrite.cycled:METHOD",
        "dann": "jaxsent.methods.domain.baselines.dann:METHOD",
        "encode_classify": "jaxsent.methods.aspect.encode_classify:METHOD",
        "hatn": "jaxsent.methods.domain.hatn:METHOD",
        "linear": "jaxsent.methods.domain.baselines.linear:METHOD",
        "mdal": "jaxsent.methods.rewrite.baselines.mdal:METHOD",
        "rewrite": "jaxsent.methods.rewrite.infilling:METHOD",
        "tree_lstm": "jaxsent.methods.tree_lstm:METHOD",
    },
)


def get(name: str) -> Method:
    return METHODS.get(name)
