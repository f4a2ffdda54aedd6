"""The settings under [dor]."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from dateline.settings import Folder, Section


class DorSettings(Section):
    """The shape of DOR, and what it starts from. Each model version stores its own."""

    width: Annotated[int, Field(gt=0, multiple_of=4)] = 96
    word_vectors: Folder | None = None
    entities: bool = True
    embedding: Literal["transe", "transh", "transr"] = "transr"
    neighbours: Annotated[int, Field(ge=0, le=20)] = 20
    entity_vectors: Folder | None = None
    relation_vectors: Folder | None = None
    internal_observation: bool = True
    external_observation: bool = True
    nrms: bool = False
    live_signals: bool = True
    epochs: PositiveInt = 3
    learning_rate: PositiveFloat = 0.01
    max_cases: PositiveInt = 100_000

    @model_validator(mode="after")
    def _nrms_reads_words_alone(self) -> Self:
        if self.nrms:
            self.entities = self.live_signals = False
        return self
