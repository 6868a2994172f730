"""Typed settings: the sections that all methods share, and how YAML fills them."""

from jaxsent.config.schema import (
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
