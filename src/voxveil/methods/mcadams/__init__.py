"""McAdams (Patino et al., 2021), VoicePrivacy's baseline: formants' angles to a power."""

from typing import Self

from pydantic import Field, model_validator

from voxveil.methods.base import Sanitizer
from voxveil.validation import Validated


class McAdamsSettings(Validated):
    min_coefficient: float = Field(0.5, ge=0.3, le=0.95)
    max_coefficient: float = Field(0.9, ge=0.3, le=0.95)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_coefficient > self.max_coefficient:
            raise ValueError("min_coefficient is above max_coefficient")
        return self


METHOD = Sanitizer(
    version=1,
    settings=McAdamsSettings,
    load="voxveil.methods.mcadams.poles:load",
    cost=0.004,
    limits=(
        "McAdams moves the formants and keeps the pitch, accent and rhythm. An attacker who "
        "trains on treated speech recognises most speakers."
    ),
)
