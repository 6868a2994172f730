"""Typed settings: the sections that all methods share, and how YAML fills them."""

from jaxsent.config.schema import (
    AdaptedAspectDataConfig,
    AspectDataConfig,
    Config,
    DataConfig,
    EngineConfig,
    OneDomainConfig,
    ParagraphDataConfig,
    RewriteDataConfig,
    TrainConfig,
    TreeDataConfig,
    setting,
)

__all__ = [
    "AdaptedAspectDataConfig",
    "AspectDataConfig",
    "Config",
    "DataConfig",
    "EngineConfig",
    "OneDomainConfig",
    "ParagraphDataConfig",
    "RewriteDataConfig",
    "TrainConfig",
    "TreeDataConfig",
    "setting",
]
