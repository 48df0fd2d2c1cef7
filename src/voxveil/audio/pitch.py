"""How high a voice is."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from voxveil.audio import SAMPLE_RATE, Waveform

PITCH_HOP = SAMPLE_RATE // 100
HIGH_VOICE = 165  # hertz: most women speak above it, and most men below
_LOWEST, _HIGHEST = 60, 400  # hertz

_FRAME = 800
_CLEAREST_SHARE = 0.3

_TRACKING_RATE = 4000  # the harmonics that carry pitch lie below half of it
_TRACKING_FRAME = 180
_VOICED = 0.5
_QUIETEST_VOICED = 0.005  # of the mean power
_OCTAVE_COST = 0.15


def median_pitch(samples: Waveform) -> float:
    """In hertz, from the autocorrelation of the frames that are loudest and most periodic."""
    shortest, longest = SAMPLE_RATE // _HIGHEST, SAMPLE_RATE // _LOWEST
    frames = sliding_window_view(samples, _FRAME)[:: _FRAME // 2]
    spectra = np.fft.rfft(frames - frames.mean(axis=1, keepdims=True), 2 * _FRAME)
    correlations = np.fft.irfft(np.abs(spectra) ** 2)[:, shortest:longest]
    peaks = correlations.max(axis=1)
    clearest = peaks >= np.quantile(peaks, 1 - _CLEAREST_SHARE)
    return float(SAMPLE_RATE / np.median(correlations[clearest].argmax(axis=1) + shortest))


def track_pitch(samples: Waveform) -> Waveform:
    """Hertz every 10 ms from the first sample on, and 0 where there is no voice."""
    periodicity, powers = _periodicity(samples)
    lags = np.arange(_TRACKING_RATE // _HIGHEST - 1, _TRACKING_RATE // _LOWEST + 1)
    before, at, after = (periodicity[:, lags + step] for step in (-1, 0, 1))
    is_peak = (at > before) & (at >= after)
    offsets = (after - before) / (2 * np.where(is_peak, 2 * at - before - after, np.inf))
    heights = np.where(is_peak, at + (after - before) * offsets / 4, 0)
    octaves = np.log2(_TRACKING_RATE / (lags + offsets))
    loud = powers > _QUIETEST_VOICED * powers.mean()
    voiced = ndimage.median_filter(loud & (heights.max(axis=1) > _VOICED), 5)
    if not voiced.any():
        return np.zeros(len(voiced), np.float32)

    def best(costs: Waveform) -> Waveform:
        chosen = np.where(is_peak, heights - _OCTAVE_COST * costs, -np.inf)[voiced].argmax(axis=1)
        return octaves[voiced, chosen]

    # Each multiple of the period peaks too. The shortest wins, then the one like its neighbours.
    first = best(-0.3 * octaves)
    nearby = np.zeros(len(voiced), np.float32)
    nearby[voiced] = ndimage.median_filter(first, 41, mode="reflect")
    pitch = np.zeros(len(voiced), np.float32)
    pitch[voiced] = 2 ** ndimage.median_filter(best(2 * np.abs(octaves - nearby[:, None])), 3)
    return pitch


def _periodicity(samples: Waveform) -> tuple[Waveform, Waveform]:
    """Each frame's autocorrelation, corrected for its window (Boersma, 1993), and its power."""
    hop = PITCH_HOP * _TRACKING_RATE // SAMPLE_RATE
    narrow = np.pad(soxr.resample(samples, SAMPLE_RATE, _TRACKING_RATE, "LQ"), _TRACKING_FRAME)
    frames = sliding_window_view(narrow[_TRACKING_FRAME // 2 :], _TRACKING_FRAME)[::hop]
    frames = frames[: len(samples) // PITCH_HOP + 1]
    window = np.hanning(_TRACKING_FRAME).astype(np.float32)

    def correlated(rows: Waveform) -> Waveform:
        spectra = fft.rfft(rows, 256)
        return fft.irfft(spectra.real**2 + spectra.imag**2)[..., : _TRACKING_FRAME // 2]

    correlations, taper = (
        correlated((frames - frames.mean(1)[:, None]) * window),
        correlated(window),
    )
    powers = correlations[:, 0]
    return correlations / (powers[:, None] + 1e-12) * (taper[0] / taper), powers
