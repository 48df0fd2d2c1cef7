"""VoiceMask's settings. The defaults are the paper's."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from voxveil.validation import LOWER_CASE, Validated


class VoiceMaskSettings(Validated):
    warp: Annotated[Literal["compound", "bilinear", "quadratic"], LOWER_CASE] = "compound"
    direction: Annotated[Literal["by-sex", "up", "down", "random"], LOWER_CASE] = "by-sex"
    min_distortion: float = Field(0.32, ge=0.01, le=1)
    max_distortion: float = Field(0.40, ge=0.01, le=1)
    alpha: float | None = Field(None, ge=0, le=0.3)  # a fixed size for the bilinear warp
    segment_seconds: float | None = Field(None, ge=0.1, le=3600)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min_distortion > self.max_distortion:
            raise ValueError("min_distortion is above max_distortion")
        if self.alpha is not None and self.warp != "bilinear":
            raise ValueError("alpha fixes a bilinear warp, so it needs warp bilinear")
        return self
