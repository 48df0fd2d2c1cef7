"""Enkidu's settings. The defaults are the paper's."""

from pydantic import Field

from voxveil.methods.base import MethodSettings

FFT_SIZE = 1024
HOP = FFT_SIZE // 2
BINS = FFT_SIZE // 2 + 1
SMOOTHING_FRAMES = 5

# The paper's noise level has no unit. Here it holds for speech of this level (-24 dBFS, as
# LibriSpeech is), and the pattern follows each clip's own level up or down from there.
REFERENCE_LEVEL = 0.063


class EnkiduSettings(MethodSettings):
    noise_level: float = Field(0.4, ge=0.05, le=2)
    frame_length: int = Field(120, ge=SMOOTHING_FRAMES, le=2000)
    mask_ratio: float = Field(0.3, ge=0, lt=1)
    perception_weight: float = Field(0.1, ge=0, le=100)
    steps: int = Field(40, ge=1, le=100_000)
