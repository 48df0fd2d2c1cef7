"""The adaptive UFP's settings."""

from pydantic import Field

from voxveil.methods.base import MethodSettings


class AdaptiveSettings(MethodSettings):
    strength: float = Field(1, ge=0.25, le=3)
    steps: int = Field(50, ge=1, le=100_000)
