"""Removing an added pattern that repeats, knowing nothing but the released clips.

The period shows as a spike in the autocorrelation. Clips are lined up on it and cut into periods.
In their average the speech cancels, and the pattern remains.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from voxveil.attacks.case import Case
from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import speech_level
from voxveil.audio.spectra import HOP, istft, stft

_SHORTEST_PERIOD = SAMPLE_RATE // 20  # longer than any pitch period
_SIGNIFICANT = 10  # deviations; chance reaches about 6 over this many lags
_OVERLAP_PRIOR = 0.01
_AS_CLOSE = 0.95
_ROUNDS = 5
_SMOOTHING = (5, 5)  # bins, frames


def subtract(case: Case) -> list[Waveform]:
    clips = [*case.targets, *case.others]
    flat = [_flatten(clip) for clip in clips]
    # Clips too short to repeat the pattern may still all begin with it.
    period = find_period(flat) or max(map(len, clips))
    offsets = _line_up(flat, period)
    pattern, gains = _estimate(clips, offsets, period)
    return [
        clip - gain * np.resize(np.roll(pattern, -offset), len(clip))
        for clip, offset, gain in zip(case.targets, offsets, gains, strict=False)
    ]


def _flatten(clip: Waveform) -> Waveform:
    """Equally loud at every time and frequency, so that loud speech does not drown the pattern."""
    spectrum = stft(clip)
    flat = istft(spectrum / (np.abs(spectrum) + 1e-9), len(clip))
    return flat / (flat.std() + 1e-9)


def find_period(flat: Sequence[Waveform]) -> int | None:
    longest = max(map(len, flat))
    total, overlap = np.zeros(longest), np.zeros(longest)
    for clip in flat:
        total[: len(clip)] += signal.correlate(clip, clip, method="fft")[len(clip) - 1 :]
        overlap[: len(clip)] += np.arange(len(clip), 0, -1)
    significant = total / np.sqrt(overlap) > _SIGNIFICANT
    significant[:_SHORTEST_PERIOD] = False
    if not significant.any():
        return None
    # A pattern can half repeat at a shorter lag, so the closest match wins, not the surest one.
    match = significant * total / (overlap + _OVERLAP_PRIOR * overlap[0])
    best = int(match.argmax())
    # A multiple of the period matches as closely, but gives fewer periods to average.
    fractions = (best // k for k in range(best // _SHORTEST_PERIOD, 0, -1) if best % k == 0)
    return next(lag for lag in fractions if match[lag] >= _AS_CLOSE * match[best])


def _fold(clip: Waveform, offset: int, period: int) -> Waveform:
    """The clip in rows of one period, beginning `offset` into the first, with zeros around it."""
    return np.pad(clip, (offset, -(offset + len(clip)) % period)).reshape(-1, period)


def _line_up(flat: Sequence[Waveform], period: int) -> list[int]:
    """Where in the pattern each clip begins, counted from where the longest does."""
    offsets = [0] * len(flat)
    template = np.zeros(period, np.float32)
    for index in sorted(range(len(flat)), key=lambda i: -len(flat[i])):
        folded = _fold(flat[index], 0, period).sum(axis=0)
        match = fft.irfft(fft.rfft(template) * fft.rfft(folded).conj(), period)
        if match.max() > _SIGNIFICANT * match.std():
            offsets[index] = int(match.argmax())
        template += np.roll(folded, offsets[index])
    return offsets


def _estimate(
    clips: Sequence[Waveform], offsets: Sequence[int], period: int
) -> tuple[Waveform, NDArray[np.float32]]:
    """The pattern, and how loud it is in each clip, by weighted least squares.

    Each point in time and frequency counts by the inverse power of the speech that covers it.
    """
    rows, owners, filled = [], [], []
    for index, (clip, offset) in enumerate(zip(clips, offsets, strict=True)):
        folded = _fold(clip, offset, period)
        rows += [stft(row) for row in folded]
        owners += [index] * len(folded)
        covered = _fold(np.ones_like(clip), offset, period)
        filled += list(np.pad(covered, ((0, 0), (0, 1)), mode="edge")[:, ::HOP])
    spectra, present = np.stack(rows), np.stack(filled)[:, None]
    gains = np.array([speech_level(clip) for clip in clips], np.float32)
    pattern = np.zeros_like(spectra[0])
    for _ in range(_ROUNDS):
        gain = gains[owners][:, None, None]
        speech = ndimage.uniform_filter(np.abs(spectra - gain * pattern) ** 2, (1, *_SMOOTHING))
        weights = present / (np.abs(speech) + 1e-4 * speech.mean() + 1e-12)
        pattern = (weights * gain * spectra).sum(axis=0) / ((weights * gain**2).sum(axis=0) + 1e-12)
        fit = np.bincount(owners, (weights * (spectra * pattern.conj()).real).sum(axis=(1, 2)))
        power = np.bincount(owners, (weights * np.abs(pattern) ** 2).sum(axis=(1, 2)))
        gains = (fit / (power + 1e-12)).astype(np.float32)
    return istft(pattern, period), gains
