"""From the power spectra of speech to their gains: one function, for NumPy and for PyTorch."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform

FFT_SIZE = 512
HOP = 128
BINS = FFT_SIZE // 2 + 1
BANDS = 64
TAPS = 5
_TAP_STEP = 2
_HEARD = TAPS // 2 * _TAP_STEP
_SMOOTHED = 4
REACH = _HEARD + _SMOOTHED  # frames on each side that decide a frame's gains

_QUIET = 1e-4  # powers are those of speech at level 1
_ENVELOPE_FLOOR = 1.0
_MOST_NETWORK_GAIN, _MOST_GAIN = 2, 3  # natural logarithms
_EXPANSION_KNEE = -1.9

Array = Any  # NumPy's or PyTorch's


def mel(hertz: Array, xp: Any = np) -> Array:
    """On a scale where the bands' centres are 0, 1, 2 and so on."""
    return xp.log1p(hertz / 700) * ((BANDS - 1) / float(np.log1p(SAMPLE_RATE / 2 / 700)))


BIN_HERTZ = np.linspace(0, SAMPLE_RATE / 2, BINS)
BAND_HERTZ = 700 * np.expm1(np.linspace(0, np.log1p(SAMPLE_RATE / 2 / 700), BANDS))


def blur(share: float, least_hertz: float) -> NDArray[np.float64]:
    """A matrix that smooths bands, over a share of their frequency or else `least_hertz`."""
    widths = np.maximum(share * BAND_HERTZ, least_hertz)
    weights = np.exp(-0.5 * ((BAND_HERTZ[:, None] - BAND_HERTZ) / widths) ** 2)
    weights *= (weights > 1e-6) * np.gradient(BAND_HERTZ)[:, None]
    return weights / weights.sum(axis=0)


def _fixed_matrices() -> dict[str, Waveform]:
    spread = np.maximum(0, 1 - np.abs(np.arange(BANDS)[:, None] - mel(BIN_HERTZ)))
    matrices = {
        "spread": spread,
        "pool": (spread / spread.sum(axis=1, keepdims=True)).T,
        "envelope": blur(0.02, 90),
        "between_harmonics": blur(0.01, 125) @ spread,
        "coarse": blur(0.16, 90),
    }
    return {name: matrix.astype(np.float32) for name, matrix in matrices.items()}


FIXED = _fixed_matrices()


def log_bands(powers: Array, xp: Any = np, fixed: Mapping[str, Array] = FIXED) -> Array:
    return xp.log(powers @ fixed["pool"] + _QUIET) / 2


def log_gains(powers: Array, parts: Mapping[str, Array], xp: Any = np) -> Array:
    """For powers shaped (..., frames, bins), less REACH frames at each end.

    `parts` holds FIXED and a speaker's tensors. The result is the sum of:
    - the network's gains, which follow the sound being spoken;
    - a linear map of the envelope, which warps it and wipes out its detail at the top;
    - a change of each band's dynamics, and of the harmonics against the noise between them;
    - the steady gain that keeps the speaker's long-term spectrum as it was.
    """
    band_powers = powers @ parts["pool"] + _QUIET
    envelope = _smoothed(band_powers, 2)[..., _HEARD - 2 : 2 - _HEARD, :] @ parts["envelope"]
    envelope = xp.log(envelope + _ENVELOPE_FLOOR) / 2
    loudness = (envelope - parts["centre"]) @ parts["coarse"] - 1
    gains = (
        _network(xp.log(band_powers) / 2, parts, xp)
        + envelope @ parts["reshaping"]
        + parts["expansion"] * xp.log(xp.exp(loudness) + float(np.exp(_EXPANSION_KNEE)))
    )
    gains = _smoothed(_MOST_GAIN * xp.tanh(gains / _MOST_GAIN), _SMOOTHED) + parts["steady"]
    around = band_powers[..., REACH:-REACH, :] @ parts["between_harmonics"]
    sharpness = xp.log((powers[..., REACH:-REACH, :] + _QUIET) / around)
    return gains @ parts["spread"] + parts["contrast"] / 2 * sharpness


def _network(bands: Array, parts: Mapping[str, Array], xp: Any) -> Array:
    heard = (bands - parts["centre"]) @ parts["emphasis"]
    frames = heard.shape[-2] - 2 * _HEARD
    hidden = parts["bias"] + sum(
        heard[..., tap * _TAP_STEP :, :][..., :frames, :] @ parts["entry"][tap]
        for tap in range(TAPS)
    )
    hidden = hidden * (1 + xp.tanh(0.85 * hidden)) / 2  # close to GELU
    return _MOST_NETWORK_GAIN * xp.tanh((hidden @ parts["exit"] + parts["offset"]) / 2)


def _smoothed(frames: Array, reach: int) -> Array:
    weights = np.hanning(2 * reach + 3)[1:-1]
    count = frames.shape[-2] - 2 * reach
    terms = (
        weight * frames[..., start : start + count, :]
        for start, weight in enumerate((weights / weights.sum()).tolist())
    )
    return functools.reduce(operator.iadd, terms)
