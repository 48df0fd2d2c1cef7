"""The Enkidu paper's four attacks."""

import functools
from collections.abc import Callable

import numpy as np
import soxr
import torch
from scipy import ndimage
from torchaudio.functional import griffinlim, melscale_fbanks

from voxveil.attacks.case import Case
from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.spectra import BINS, FFT_SIZE, HOP, istft, stft

_MELS = 80
_PHASE_ROUNDS = 24
_NOISE_QUANTILE = 0.15
_LEAST_GAIN = 0.05


def _on_each(attack: Callable[[Waveform], Waveform]) -> Callable[[Case], list[Waveform]]:
    return lambda case: [attack(clip) for clip in case.targets]


@_on_each
def quantise(clip: Waveform) -> Waveform:
    step = max(float(np.abs(clip).max()), 1e-9) / 127
    return np.rint(clip / step) * np.float32(step)


@_on_each
def resample(clip: Waveform) -> Waveform:
    narrow = soxr.resample(clip, SAMPLE_RATE, 8000)
    return np.resize(soxr.resample(narrow, 8000, SAMPLE_RATE), len(clip))


@functools.cache
def _through_mels() -> torch.Tensor:
    banks = melscale_fbanks(BINS, 0, SAMPLE_RATE / 2, _MELS, SAMPLE_RATE, mel_scale="slaney").T
    return torch.linalg.pinv(banks) @ banks


@_on_each
def invert_mel(clip: Waveform) -> Waveform:
    magnitude = (_through_mels() @ torch.from_numpy(np.abs(stft(clip)))).clamp(min=0)
    window = torch.hann_window(FFT_SIZE)
    options = {"power": 1, "n_iter": _PHASE_ROUNDS, "momentum": 0.99, "rand_init": False}
    return griffinlim(
        magnitude, window, FFT_SIZE, HOP, FFT_SIZE, length=len(clip), **options
    ).numpy()


@_on_each
def wiener(clip: Waveform) -> Waveform:
    """The noise's spectrum is taken from the quietest frames."""
    spectrum = stft(clip)
    power = np.abs(spectrum) ** 2
    loudness = power.sum(axis=0)
    noise = power[:, loudness <= np.quantile(loudness, _NOISE_QUANTILE)].mean(axis=1, keepdims=True)
    gain = 1 - noise / (ndimage.uniform_filter(power, (1, 3)) + 1e-12)
    return istft(spectrum * gain.clip(_LEAST_GAIN, 1), len(clip))
