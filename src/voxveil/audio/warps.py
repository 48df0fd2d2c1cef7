"""Moving a voice along the frequency axis."""

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import Waveform

Angles = NDArray[np.float64]

_GRID = (np.arange(256) + 0.5) * np.pi / 256


def bilinear(omega: Angles, alpha: float | Angles) -> Angles:
    """Where the all-pass warp sends each frequency in [0, pi]. A positive alpha raises it."""
    return omega + 2 * np.arctan2(alpha * np.sin(omega), 1 - alpha * np.cos(omega))


def quadratic(omega: Angles, beta: float | Angles) -> Angles:
    return omega + beta * (omega / np.pi - (omega / np.pi) ** 2)


def compound(omega: Angles, alpha: float | Angles, beta: float | Angles) -> Angles:
    return quadratic(bilinear(omega, alpha), beta)


def displacement(alpha: float | Angles, beta: float | Angles) -> Angles:
    """How far the compound warp moves each of many evenly spaced frequencies."""
    return compound(_GRID, alpha, beta) - _GRID


def distortion(alpha: float | Angles, beta: float | Angles = 0) -> Angles:
    """VoiceMask's distortion strength: the area between a warp and no warp."""
    return np.pi * np.abs(displacement(alpha, beta)).mean(axis=-1)


def warp_envelope(samples: Waveform, alpha: float) -> Waveform:
    """Moves the formants by a bilinear warp and leaves the pitch where it is."""
    from voxveil.audio.spectra import BINS, istft, log_envelope, stft  # it imports PyTorch

    spectrum = stft(samples)
    envelope = log_envelope(spectrum)
    sources = bilinear(np.linspace(0, np.pi, BINS), -alpha) / np.pi * (BINS - 1)
    below = np.minimum(sources.astype(int), BINS - 2)
    share = (sources - below)[:, None].astype(np.float32)
    moved = (1 - share) * envelope[below] + share * envelope[below + 1]
    return istft(spectrum * np.exp(moved - envelope), len(samples))
