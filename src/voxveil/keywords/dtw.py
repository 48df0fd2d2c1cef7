"""The VoiceMask paper's spotter: spoken samples, matched by dynamic time warping, that evolve.

The paper warps a sliding window at every step. Here one pass finds the best match that ends at
each frame, at between half and twice the sample's pace.
"""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers, speech_level

Frames = NDArray[np.float32]  # shaped (frames, FEATURES)

FRAME_RATE = 100
# On the mean cosine distance: for this spotter alone, and beside others that miss little.
THRESHOLD, STRICT_THRESHOLD = 0.35, 0.25
LEAST_FRAMES = 10

_HOP, _WINDOW = SAMPLE_RATE // FRAME_RATE, np.hanning(400).astype(np.float32)
_BANDS, _CEPSTRA = 32, 14
FEATURES = 2 * _CEPSTRA
_FLOOR, _SLOPE_WEIGHT = 0.3, 10
_FRAMES_AT_ONCE = 6000
_SPOKEN_POWER = 0.003


def features(samples: Waveform) -> Frames:
    """The shape of each short-time spectrum, without its harmonics, and how that is changing."""
    levelled = np.pad(samples / np.float32(max(speech_level(samples), 1e-9)), len(_WINDOW) // 2)
    frames = sliding_window_view(levelled, len(_WINDOW))[::_HOP]
    bands = np.concatenate(
        [
            np.abs(fft.rfft(frames[start : start + _FRAMES_AT_ONCE] * _WINDOW)) ** 2 @ _filters()
            for start in range(0, len(frames), _FRAMES_AT_ONCE)
        ]
    )
    cepstra = fft.dct(np.log(bands + _FLOOR), norm="ortho")[:, :_CEPSTRA]
    cepstra *= np.sqrt(np.arange(_CEPSTRA, dtype=np.float32) + 0.2)
    slopes = ndimage.gaussian_filter1d(cepstra, 1.5, axis=0, order=1)
    cepstra[:, 0] = 0
    return _unit(np.hstack([cepstra, _SLOPE_WEIGHT * slopes]))


@functools.cache
def _filters() -> Frames:
    """Mel bands, tilted so that the usual spectrum of speech is about flat."""
    hertz = fft.rfftfreq(len(_WINDOW), 1 / SAMPLE_RATE)
    mels = np.log1p(hertz / 700) / np.log1p(hertz[-1] / 700) * (_BANDS + 1)
    bands = np.maximum(0, 1 - np.abs(mels[:, None] - np.arange(1, _BANDS + 1)))
    return (bands * np.minimum(hertz / 1000, 3)[:, None] ** 2).astype(np.float32)


def _unit(frames: Frames) -> Frames:
    return frames / (np.linalg.norm(frames, axis=1, keepdims=True) + np.float32(1e-9))


def spoken_sample(samples: Waveform) -> Frames:
    """The features of a recording of one keyword, without the quiet around it."""
    spoken = np.flatnonzero(
        frame_powers(samples, _HOP) > _SPOKEN_POWER * speech_level(samples) ** 2
    )
    return features(samples)[spoken[0] : spoken[-1] + 1]


def evolve(samples: Sequence[Frames]) -> Frames:
    """The running mean of the samples, each warped to the mean so far: the paper's equation 1."""
    template, folded = samples[0], 1
    for sample in samples[1:]:
        totals = _totals(template, sample)
        if np.isfinite(totals[-1]).any():
            warped = sample[_path(totals, template, sample, int(totals[-1].argmin()))]
            template, folded = (folded * template + warped) / (folded + 1), folded + 1
    return template


def spot(
    template: Frames, speech: Frames, threshold: float = THRESHOLD
) -> Iterator[tuple[float, float, float]]:
    """Start and end in seconds, and distance, of each match. The best come first; none overlap."""
    totals = _totals(template, speech)
    distances, taken = totals[-1, 2:] / len(template), np.zeros(len(speech), bool)
    is_dip = distances == ndimage.minimum_filter1d(distances, 5)
    ends = np.flatnonzero(is_dip & (distances < threshold))
    for end in ends[distances[ends].argsort()].tolist():
        if taken[end]:
            continue
        start = _path(totals, template, speech, end + 2)[0]
        if not taken[start:end].any():
            taken[start : end + 1] = True
            yield start / FRAME_RATE, (end + 1) / FRAME_RATE, float(distances[end])


def _totals(template: Frames, speech: Frames) -> Frames:
    """The least sum of distances up to each pair of frames, behind two rows and two columns."""
    distances = 1 - _unit(template) @ speech.T
    totals = np.full((len(template) + 2, len(speech) + 2), np.inf, np.float32)
    totals[1] = 0
    for row, own in enumerate(distances, start=2):
        best = np.minimum(totals[row - 1, 1:-1], totals[row - 1, :-2])
        np.minimum(best, totals[row - 2, 1:-1] + distances[row - 3], out=best)
        np.add(best, own, out=totals[row, 2:])
    return totals


def _path(totals: Frames, template: Frames, speech: Frames, column: int) -> list[int]:
    """The frame of speech for each frame of the template."""
    path, row, unit = [], len(totals) - 1, _unit(template)
    while row >= 2:
        path.append(column - 2)
        twice = totals[row - 2, column - 1] + 1 - unit[row - 3] @ speech[column - 2]
        step = np.argmin([totals[row - 1, column - 1], totals[row - 1, column - 2], twice])
        if step == 2:
            path.append(column - 2)
        row, column = row - (2 if step == 2 else 1), column - (2 if step == 1 else 1)
    return path[::-1]
