"""Deployment: adding the one period of waveform that a trained patch comes to."""

from dataclasses import dataclass

import numpy as np

from voxveil.audio import Waveform
from voxveil.audio.levels import RunningLevel, speech_level
from voxveil.methods.base import Tensors
from voxveil.methods.enkidu.settings import REFERENCE_LEVEL


class Pattern:
    def __init__(self, tensors: Tensors) -> None:
        self._period = tensors["period"] / REFERENCE_LEVEL
        self._usual_level = float(tensors["speech_level"][0])

    def apply(self, clip: Waveform) -> Waveform:
        return self.stream(speech_level(clip)).push(clip)

    def stream(self, level: float | None) -> "_Stream":
        return _Stream(self._period, level, RunningLevel(self._usual_level))


@dataclass
class _Stream:
    period: Waveform
    level: float | None
    running: RunningLevel
    position: int = 0

    def push(self, chunk: Waveform) -> Waveform:
        noise, filled = np.empty_like(chunk), 0
        while filled < len(noise):
            piece = self.period[self.position : self.position + len(noise) - filled]
            noise[filled : filled + len(piece)] = piece
            filled += len(piece)
            self.position = (self.position + len(piece)) % len(self.period)
        noise *= self.running.follow(chunk) if self.level is None else np.float32(self.level)
        noise += chunk
        return noise

    def flush(self) -> Waveform:
        return self.period[:0]
