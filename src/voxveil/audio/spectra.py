"""Short-time spectra of 32 ms frames, shaped (bins, frames)."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from voxveil.audio import Waveform

FFT_SIZE = 512
HOP = 160
BINS = FFT_SIZE // 2 + 1

Spectrum = NDArray[np.complex64]

_WINDOW = torch.hann_window(FFT_SIZE)
_ENVELOPE_SMOOTHING_BINS = 3


def stft(samples: Waveform) -> Spectrum:
    tensor = torch.as_tensor(samples, dtype=torch.float32)
    spectrum = torch.stft(
        tensor, FFT_SIZE, HOP, window=_WINDOW, pad_mode="constant", return_complex=True
    )
    return spectrum.numpy()


def istft(spectrum: NDArray[np.complexfloating], length: int) -> Waveform:
    tensor = torch.as_tensor(spectrum, dtype=torch.complex64)
    return torch.istft(tensor, FFT_SIZE, HOP, window=_WINDOW, length=length).numpy()


def log_envelope(spectrum: Spectrum) -> NDArray[np.float32]:
    """Log magnitude with the harmonics smoothed away."""
    power = ndimage.gaussian_filter1d(np.abs(spectrum) ** 2, _ENVELOPE_SMOOTHING_BINS, axis=0)
    return np.log(power + 1e-10) / 2
