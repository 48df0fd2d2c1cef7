"""Cutting long speech where it is quiet."""

import itertools

import numpy as np

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers

WHISPER_SECONDS = 28  # it hears 30 at once

_FRAME = 320


def cut_at_pauses(samples: Waveform, most_seconds: int) -> list[Waveform]:
    """Each cut is at the quietest moment in the later half of what may be taken at once."""
    powers, most = frame_powers(samples, _FRAME), most_seconds * SAMPLE_RATE
    most, cuts = most // _FRAME, [0]
    calm = np.convolve(powers, np.ones(5), "same")
    while len(powers) - cuts[-1] > most:
        start, stop = cuts[-1] + most // 2, min(cuts[-1] + most, len(powers) - most // 8)
        cuts.append(start + int(calm[start:stop].argmin()))
    edges = [cut * _FRAME for cut in cuts] + [len(samples)]
    return [samples[start:stop] for start, stop in itertools.pairwise(edges)]
