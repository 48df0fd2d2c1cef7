"""The interface that every TTS back end implements."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import Waveform

# Maps an F0 contour in hertz (0 where unvoiced) and its frame times in seconds to F0 factors.
Intonation = Callable[[NDArray[np.floating], NDArray[np.floating]], NDArray[np.floating]]

MIN_PITCH_DISTANCE_SEMITONES = 5
_DRAW_SIZE = 128


@dataclass(frozen=True)
class VoiceDraw:
    """The random input from which any back end builds a pseudo-voice deterministically."""

    values: tuple[float, ...]  # uniform in [0, 1)
    avoided_pitch_hz: float | None = None  # the pseudo-voice's median F0 must be far from it

    @classmethod
    def from_generator(
        cls, generator: np.random.Generator, avoided_pitch_hz: float | None = None
    ) -> Self:
        return cls(tuple(generator.random(_DRAW_SIZE).tolist()), avoided_pitch_hz)

    def compute_pitch_distance(self, pitch_hz: float) -> float:
        """Return the semitones between `pitch_hz` and `avoided_pitch_hz`; infinity without one."""
        if not self.avoided_pitch_hz:
            return math.inf
        return abs(12 * math.log2(pitch_hz / self.avoided_pitch_hz))


@dataclass(frozen=True, eq=False)
class TtsVoice:
    pitch_hz: float  # median F0
    parameters: Any  # specific to the back end


@dataclass(frozen=True, eq=False)
class PhonemePrior:
    """A phoneme sequence as one voice would say it, before any audio is decoded."""

    voice: TtsVoice
    frames: NDArray[np.floating]  # the voice's duration for each token, not rounded
    frame_rate: float
    phoneme_tokens: NDArray[np.intp]  # the index of each phoneme's first token
    encoding: Any  # specific to the back end


def round_cumulatively(frames: NDArray[np.floating]) -> NDArray[np.int64]:
    """Round token durations to at least 1 frame each, without accumulating rounding errors."""
    return 1 + np.diff(np.cumsum((frames - 1).clip(0)).round(), prepend=0).astype(np.int64)


class TtsModel(Protocol):
    # Seconds by which a phoneme's sound precedes the start of its token.
    onset_lead_s: float
    # A sentence is split at the first space past this. The model accepts twice as many.
    max_phoneme_count: int
    # Voices that need no draw. The first is the default for the language.
    stock_voices: Sequence[TtsVoice]

    def build_voice(self, draw: VoiceDraw) -> TtsVoice:
        """Return the pseudo-voice that `draw` selects."""

    def phonemize_text(self, text: str) -> list[list[str]]:
        """Return the phonemes of each sentence of `text`, with spaces and punctuation."""

    def encode_phonemes(self, phonemes: Sequence[str], voice: TtsVoice) -> PhonemePrior:
        """Predict durations for `phonemes`."""

    def round_frames(self, frames: NDArray[np.floating]) -> NDArray[np.int64]:
        """Round token durations as the model does. Positive whole numbers are unchanged."""

    def synthesize_speech(
        self,
        prior: PhonemePrior,
        frames: NDArray[np.floating],
        generator: np.random.Generator,
        *,
        noise_scale: float,
        intonation: Intonation | None = None,
    ) -> Waveform:
        """Decode `prior` once, with `frames` as its token durations.

        `generator` and `noise_scale` drive the latent noise of a back end that has any.
        """
