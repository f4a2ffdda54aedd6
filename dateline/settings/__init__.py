"""Every setting: `dateline.toml` in the working folder, overridden by `DATELINE_*` variables."""

from dateline.settings.loading import explained, read_settings
from dateline.settings.schema import Settings
from dateline.settings.sections import (
    NO_ENCODER,
    Embedding,
    Folder,
    GatewaySettings,
    KnowledgeSettings,
    LayoutSettings,
    Loss,
    Placement,
    Section,
    TrainingSettings,
)

__all__ = [
    "NO_ENCODER",
    "Embedding",
    "Folder",
    "GatewaySettings",
    "KnowledgeSettings",
    "LayoutSettings",
    "Loss",
    "Placement",
    "Section",
    "Settings",
    "TrainingSettings",
    "explained",
    "read_settings",
]
