"""The model's settings."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator


class Config(BaseModel):
    """Only `max_history` shapes the statistics; the rest can change at any start."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_history: int = Field(3000, ge=1, le=100_000, description="A user's newest items that form pairs.")
    scale: tuple[FiniteFloat, FiniteFloat] | None = Field(
        None, description="Lowest and highest rating. Others are rejected, and predictions are clipped to it."
    )
    catalog_only: bool = Field(False, description="List only items that have a catalogue entry.")
    weights: dict[str, FiniteFloat] | None = Field(
        None, description="Pin the blend's weights by signal name, in place of learning them."
    )

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("scale: the lowest rating must be below the highest")
        return self
