"""The settings under [network]."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from dateline.settings import Section

PAPER = {
    "width": 768,
    "layers": 4,
    "heads": 4,
    "graph_layers": 2,
    "hidden": [768],
    "encode_neighbours": True,
    "live_signals": False,
    "live_inputs": False,
}


class NetworkSettings(Section):
    """The shape of MLA4SNR. Each model version stores its own."""

    width: Annotated[int, Field(gt=0, multiple_of=2)] = 32
    layers: PositiveInt = 1
    heads: PositiveInt = 2
    graph_layers: PositiveInt = 1
    hidden: Annotated[list[PositiveInt], Field(min_length=1)] = Field([48, 24])
    encode_neighbours: bool = False
    article_graph: bool = True
    session_graph: bool = True
    place_sessions: bool = True
    live_signals: bool = True
    live_inputs: bool = True
    text_encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "preset" not in given:
            return given
        chosen = dict(given)
        if chosen.pop("preset") != "paper":
            raise ValueError('the only preset is "paper"')
        return PAPER | chosen

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self
