"""Voice activity detection, by Silero's model and by frame energy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers

FRAME_SAMPLES = SAMPLE_RATE // 100
FRAME_RATE = SAMPLE_RATE // FRAME_SAMPLES

_MODEL_FRAME_SAMPLES = 512
_TARGET_RMS = 0.05
# The model depends on the level, which a loud transient or a long pause misleads. So it runs with
# each of these quantiles of the frame RMS brought to _TARGET_RMS.
_LEVEL_QUANTILES = (0.4, 0.9)
_MIN_RMS = 1e-4
_SPEECH_PROBABILITY, _CONTINUATION_PROBABILITY = 0.5, 0.25
_MIN_RELATIVE_POWER = 1e-3  # of the speech's
_MAX_RELATIVE_PEAK = 12  # times the speech's RMS


@dataclass(frozen=True)
class SpeechActivity:
    is_speech: NDArray[np.bool_]  # for each 10 ms frame
    speech_rms: float  # 0 if there is no speech

    def list_pauses(self, min_seconds: float) -> list[tuple[float, float]]:
        """Return the start and end in seconds of each pause. Those at the ends always count."""
        return [
            (start / FRAME_RATE, stop / FRAME_RATE)
            for start, stop in find_runs(~self.is_speech)
            if stop - start >= min_seconds * FRAME_RATE or not start or stop == len(self.is_speech)
        ]

    def count_speech_seconds(self, times: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return the seconds of speech before each of `times`."""
        totals = np.cumsum(np.r_[0, self.is_speech]) / FRAME_RATE
        return np.interp(times, np.arange(len(totals)) / FRAME_RATE, totals)

    def normalize_speech(self, samples: Waveform) -> Waveform:
        """Return `samples` with their speech at a fixed RMS, and any louder transient muted."""
        samples = samples * np.float32(_TARGET_RMS / max(self.speech_rms, _MIN_RMS))
        frames = samples[: len(self.is_speech) * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
        is_loud = np.abs(frames).max(axis=1) > _MAX_RELATIVE_PEAK * _TARGET_RMS
        frames[is_loud & ~self.is_speech] = 0
        return samples.clip(-1, 1)


def find_runs(mask: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return the start and stop indices of each run of True in `mask`."""
    edges = np.flatnonzero(np.diff(np.r_[False, mask, False]))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def detect_speech(samples: Waveform) -> SpeechActivity:
    """Return which frames of `samples` hold speech, whatever their level and background noise."""
    powers = frame_powers(samples, FRAME_SAMPLES)
    levels = np.unique(np.sqrt(np.quantile(powers, _LEVEL_QUANTILES)).clip(_MIN_RMS))
    probabilities = np.max(
        [
            _load_model().audio_forward((samples * (_TARGET_RMS / rms)).clip(-1, 1))
            for rms in levels
        ],
        axis=0,
    ).ravel()[np.arange(len(powers)) * FRAME_SAMPLES // _MODEL_FRAME_SAMPLES]
    is_certain = probabilities > _SPEECH_PROBABILITY
    if not is_certain.any():
        return SpeechActivity(is_certain, 0)
    is_speech = ndimage.binary_propagation(
        is_certain, mask=probabilities > _CONTINUATION_PROBABILITY
    )
    # A quantile, since a transient next to the speech would dominate a mean.
    speech_power = float(np.quantile(powers[is_certain], 0.75))
    return SpeechActivity(
        is_speech & (powers > _MIN_RELATIVE_POWER * speech_power), speech_power**0.5
    )


@functools.cache
def _load_model() -> Any:
    from silero_vad import load_silero_vad

    return load_silero_vad(sequence=True)
