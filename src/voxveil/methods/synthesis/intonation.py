"""Phrase-level intonation: the speaker's slow F0 movement in place of the voice's."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from voxveil.models.tts.base import Intonation
from voxveil.models.vad import FRAME_RATE

Floats = NDArray[np.floating]

_SMOOTHING_S = 0.2  # syllable-level movement, and with it lexical tone, stays the voice's
_TARGET_SPREAD, _MIN_SPREAD = 1.6, 0.5  # semitones; every speaker gets about the same range
_MAX_DEVIATION, _MAX_SHIFT = 9, 3  # semitones


def extract_phrase_contour(pitch: Floats) -> Floats | None:
    """Return semitones every 10 ms, without the speaker's height and range; None if unvoiced."""
    if not pitch.any():
        return None
    contour = _smooth_semitones(pitch, FRAME_RATE)
    return contour * _TARGET_SPREAD / np.hypot(contour[pitch > 0].std(), _MIN_SPREAD)


def build_intonation(contour: Floats, output_times: Floats, source_times: Floats) -> Intonation:
    """Return the F0 factors that impose `contour`, given corresponding times in both signals."""

    def compute_factors(pitch: Floats, times: Floats) -> Floats:
        if not pitch.any():
            return np.ones(len(pitch))
        source_frames = np.interp(times, output_times, source_times) * FRAME_RATE
        target = np.interp(source_frames, np.arange(len(contour)), contour)
        shifts = target - _smooth_semitones(pitch, 1 / (times[1] - times[0]))
        return 2 ** (_MAX_SHIFT * np.tanh(shifts / _MAX_SHIFT) / 12)

    return compute_factors


def _smooth_semitones(pitch: Floats, frame_rate: float) -> Floats:
    """Return the Gaussian-weighted mean of the voiced frames, in semitones from their median."""
    is_voiced = pitch > 0
    semitones = np.zeros(len(pitch))
    semitones[is_voiced] = 12 * np.log2(pitch[is_voiced] / np.median(pitch[is_voiced]))
    weights = (is_voiced & (np.abs(semitones) < _MAX_DEVIATION)).astype(float)  # no octave errors
    total, weight = (
        ndimage.gaussian_filter1d(values, _SMOOTHING_S * frame_rate, mode="constant")
        for values in (semitones * weights, weights)
    )
    return total / (weight + 0.01)
