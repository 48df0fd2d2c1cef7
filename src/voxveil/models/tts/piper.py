"""The Piper back end: single-speaker voices, varied by frequency scaling and PSOLA."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pitch import PITCH_HOP, median_pitch, track_pitch
from voxveil.audio.psola import scale_pitch
from voxveil.models.split_voice import Plan, SplitVoice
from voxveil.models.tts.base import (
    MIN_PITCH_DISTANCE_SEMITONES,
    Intonation,
    PhonemePrior,
    TtsVoice,
    VoiceDraw,
)

# Resampling by this many semitones moves the pitch and the formants together.
_MAX_SCALE_SEMITONES = 2.0
_CALIBRATION_TEXT, _CALIBRATION_NOISE = "1 2 3 4 5.", 0.4


class _VoiceParameters(NamedTuple):
    network: SplitVoice
    frequency_scale: float = 1.0


class PiperModel:
    onset_lead_s = 0.0
    max_phoneme_count = 500

    def __init__(self, paths: Sequence[Path], language: str) -> None:
        self._networks = [SplitVoice(path) for path in paths]
        self.stock_voices = [
            TtsVoice(_measure_pitch(network), _VoiceParameters(network))
            for network in self._networks
        ]

    def build_voice(self, draw: VoiceDraw) -> TtsVoice:
        candidates = []
        for choice, shift in zip(draw.values[::2], draw.values[1::2], strict=True):
            stock = self.stock_voices[int(choice * len(self.stock_voices))]
            scale = 2 ** ((2 * shift - 1) * _MAX_SCALE_SEMITONES / 12)
            parameters = _VoiceParameters(stock.parameters.network, scale)
            candidates.append(TtsVoice(stock.pitch_hz * scale, parameters))
        # The first candidate that is far enough, or else the farthest.
        return max(
            candidates,
            key=lambda voice: min(
                draw.compute_pitch_distance(voice.pitch_hz), MIN_PITCH_DISTANCE_SEMITONES
            ),
        )

    def phonemize_text(self, text: str) -> list[list[str]]:
        return self._networks[0].phonemes(text)

    def encode_phonemes(self, phonemes: Sequence[str], voice: TtsVoice) -> PhonemePrior:
        network, scale = voice.parameters
        plan = network.plan(phonemes)
        # Two tokens open a sequence, and a gap token follows each phoneme.
        tokens = 2 + 2 * np.arange(len(phonemes))
        return PhonemePrior(voice, plan.frames * scale, network.frame_rate * scale, tokens, plan)

    def round_frames(self, frames: NDArray[np.floating]) -> NDArray[np.int64]:
        return np.ceil(frames).astype(np.int64)

    def synthesize_speech(
        self,
        prior: PhonemePrior,
        frames: NDArray[np.floating],
        generator: np.random.Generator,
        *,
        noise_scale: float,
        intonation: Intonation | None = None,
    ) -> Waveform:
        network, scale = prior.voice.parameters
        speech = network.say(prior.encoding, Plan.order(frames), noise_scale, generator)
        if scale != 1:
            speech = soxr.resample(speech, SAMPLE_RATE * scale, SAMPLE_RATE)
        if intonation is None:
            return speech
        pitch = track_pitch(speech)
        times = np.arange(len(pitch)) * PITCH_HOP / SAMPLE_RATE
        return scale_pitch(speech, pitch, intonation(pitch, times))


def _measure_pitch(network: SplitVoice) -> float:
    plan = network.plan([*itertools.chain(*network.phonemes(_CALIBRATION_TEXT))])
    generator = np.random.default_rng(0)
    return median_pitch(network.say(plan, Plan.order(plan.frames), _CALIBRATION_NOISE, generator))
