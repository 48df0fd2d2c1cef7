"""Deployment: a speaker's gains applied frame by frame, to a stream or to a whole clip."""

import functools
import operator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from voxveil.audio import Waveform
from voxveil.audio.files import SILENT_LEVEL
from voxveil.audio.levels import RunningLevel, speech_level
from voxveil.methods.adaptive.shaping import FFT_SIZE, FIXED, HOP, REACH, log_gains
from voxveil.methods.base import Tensors

_OVERLAP = FFT_SIZE // HOP
_WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
_SYNTHESIS_WINDOW = _WINDOW * np.float32(HOP / (_WINDOW @ _WINDOW))
_CONTEXT = REACH * HOP + FFT_SIZE - HOP  # samples on each side that decide a hop of output
_SAMPLES_AT_ONCE = 1024 * HOP


class AdaptiveFilter:
    def __init__(self, tensors: Tensors) -> None:
        self.parts = FIXED | tensors
        self.rotation = np.exp(1j * tensors["phase"])
        self.usual_level = float(tensors["speech_level"][0])

    def apply(self, clip: Waveform) -> Waveform:
        return self.stream(speech_level(clip)).push(np.pad(clip, (0, _CONTEXT + HOP)))[: len(clip)]

    def stream(self, level: float | None) -> "_Stream":
        return _Stream(self, level)


class _Stream:
    """Gives each hop of output once the speech that decides it has arrived."""

    def __init__(self, source: AdaptiveFilter, level: float | None) -> None:
        self._source, self._level = source, level
        self._running = RunningLevel(source.usual_level)
        self._held = np.zeros((2, _CONTEXT), np.float32)  # samples, and the level at each
        self._owed = 0

    def push(self, chunk: Waveform) -> Waveform:
        self._owed += len(chunk)
        pieces = np.array_split(chunk, len(chunk) // _SAMPLES_AT_ONCE + 1)
        return np.concatenate([self._advance(piece) for piece in pieces])

    def flush(self) -> Waveform:
        owed = self._owed
        return self._advance(np.zeros(_CONTEXT + HOP, np.float32))[:owed]

    def _advance(self, chunk: Waveform) -> Waveform:
        held = np.empty((2, self._held.shape[1] + len(chunk)), np.float32)
        held[:, : self._held.shape[1]], fresh = self._held, held[:, self._held.shape[1] :]
        fresh[0], fresh[1] = chunk, self._level or self._running.follow(chunk)
        hops = max(0, (held.shape[1] - 2 * _CONTEXT) // HOP)
        self._held, self._owed = held[:, hops * HOP :], max(0, self._owed - hops * HOP)
        return self._filtered(*held[:, : hops * HOP + 2 * _CONTEXT]) if hops else chunk[:0]

    def _filtered(self, samples: Waveform, levels: Waveform) -> Waveform:
        from scipy import fft  # or every command would wait for it

        spectra = fft.rfft(sliding_window_view(samples, FFT_SIZE)[::HOP] * _WINDOW)
        scales = np.maximum(levels[FFT_SIZE - 1 :: HOP, None], SILENT_LEVEL) ** -2
        squares = np.square(spectra.view(np.float32))
        powers = squares[:, ::2] + squares[:, 1::2]
        powers *= scales
        gains = log_gains(powers, self._source.parts)
        shaped = spectra[REACH:-REACH]
        shaped *= np.exp(gains, out=gains)
        shaped *= self._source.rotation
        frames = fft.irfft(shaped)
        frames *= _SYNTHESIS_WINDOW
        quarters, hops = frames.reshape(len(frames), _OVERLAP, HOP), len(frames) - _OVERLAP + 1
        overlapping = (quarters[_OVERLAP - 1 - i :, i][:hops] for i in range(_OVERLAP))
        return functools.reduce(
            operator.iadd, overlapping, next(overlapping) + next(overlapping)
        ).ravel()
