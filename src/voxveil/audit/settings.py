"""How much an audit looks at, and what its gates allow."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from voxveil.attacks import ATTACKS
from voxveil.validation import LISTED, Validated, known_name

MIN_SPEAKERS = 6
MOST_POOLED_CLIPS = 1000
PURIFIERS = 2  # speakers are dealt to them in turn, and each learns from the other's

Goal = Literal["protect", "sanitize"]
Share = Annotated[float, Field(ge=0, le=1)]


class Gates(Validated):
    # protect
    max_acceptance: Share = 0.10
    max_attacked_acceptance: Share = 0.25
    min_stoi: Share = 0.90
    max_mos_loss: float = Field(default=0.3, ge=0, le=4)  # replaces min_stoi for a new voice
    max_added_word_errors: Share = 0.03
    max_word_drift: Share = 0.15
    # sanitize
    min_eer: Share = 0.35
    min_pooled_eer: Share = 0.25
    max_word_error_factor: float = Field(default=1.5, ge=1, le=100)
    max_sanitized_word_drift: Share = 0.30


class AuditSettings(Validated):
    audit_speakers: int = Field(40, ge=MIN_SPEAKERS, le=2000)
    audit_clips: int = Field(3, ge=2, le=100)
    pooled_clips: int = Field(12, ge=2, le=MOST_POOLED_CLIPS)
    attacks: Annotated[tuple[str, ...], LISTED] = tuple(ATTACKS)
    gates: Gates = Gates()

    @field_validator("attacks")
    @classmethod
    def _known_attacks(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        chosen = {known_name(name.replace("-", "_"), ATTACKS, "Unknown attack") for name in names}
        return tuple(name for name in ATTACKS if name in chosen)
