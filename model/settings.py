"""The shared settings, with a section for each ranker."""

from typing import Any

from pydantic import create_model

from dateline.settings import Settings, read_settings
from model.rankers.registry import KINDS

_SECTIONS: dict[str, Any] = {
    kind.section: (kind.options, kind.options()) for kind in KINDS.values()
}
_WithRankers = create_model("Settings", __base__=Settings, **_SECTIONS)


def load_settings(**given: Any) -> Settings:
    """From `given`, else `DATELINE_*` variables, else `dateline.toml` in the working folder."""
    return read_settings(_WithRankers, given)


def options_of(settings: Settings, kind: str) -> Any:
    return getattr(settings, KINDS[kind].section)


def text_encoder(settings: Settings) -> str:
    """It is set under MLA4SNR's heading, and serves every ranker."""
    return str(options_of(settings, "mla4snr").text_encoder)
