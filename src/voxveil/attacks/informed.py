"""Attacks by someone who has heard the real voice, and steers released speech back towards it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from voxveil.attacks.case import Case
from voxveil.audio import Waveform
from voxveil.audio.levels import at_level_of, middle
from voxveil.audio.spectra import istft, stft
from voxveil.audio.warps import warp_envelope

_MOST_GAIN = 30  # about 30 dB either way
_COARSE_WARPS = (0.0, -0.06, 0.06, -0.12, 0.12)
_FINE_STEP = 0.03
_SEARCH_SECONDS = 3


def _long_term_spectrum(clips: Sequence[Waveform]) -> NDArray[np.float32]:
    powers = [np.mean(np.abs(stft(clip)) ** 2, axis=1) for clip in clips]
    mean = np.mean([power / (power.sum() + 1e-12) for power in powers], axis=0)
    return ndimage.gaussian_filter1d(mean, 1) + 1e-12


def equalise(case: Case) -> list[Waveform]:
    ratio = _long_term_spectrum(case.originals) / _long_term_spectrum(case.targets)
    gain = np.sqrt(ratio).clip(1 / _MOST_GAIN, _MOST_GAIN)[:, None]
    return [at_level_of(istft(stft(clip) * gain, len(clip)), clip) for clip in case.targets]


def search_warps(case: Case) -> list[Waveform]:
    """Each clip under the bilinear warp that a verifier finds closest to the real voice."""
    voice = np.mean([case.embed(middle(clip, _SEARCH_SECONDS)) for clip in case.originals], axis=0)

    def best_warp(sample: Waveform) -> float:
        def closeness(alpha: float) -> float:
            return float(case.embed(warp_envelope(sample, alpha)) @ voice)

        tried = {alpha: closeness(alpha) for alpha in _COARSE_WARPS}
        coarse = max(tried, key=tried.__getitem__)
        tried |= {alpha: closeness(alpha) for alpha in (coarse - _FINE_STEP, coarse + _FINE_STEP)}
        return max(tried, key=tried.__getitem__)

    return [warp_envelope(clip, best_warp(middle(clip, _SEARCH_SECONDS))) for clip in case.targets]
