"""Pitch marks, and changing F0 by pitch-synchronous overlap-add (PSOLA)."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pitch import PITCH_HOP

Marks = NDArray[np.intp]

UNVOICED_PERIOD = 128
_MARGIN = 1024  # samples; more than any period


def mark_pitch(samples: Waveform, pitch: Waveform) -> Marks:
    """The peak of each pitch period, and even steps where there is none, from end to end."""
    smooth = ndimage.uniform_filter1d(samples, 9)
    if np.dot(smooth * smooth, smooth) < 0:  # the glottal pulses point down
        smooth = -smooth
    periods = np.divide(SAMPLE_RATE, pitch, where=pitch > 0, out=np.zeros_like(pitch)).tolist()
    marks, locked = [0], False
    while (mark := marks[-1]) < len(samples) - 1:
        period = periods[min((mark + PITCH_HOP // 2) // PITCH_HOP, len(periods) - 1)]
        # The first pulse of a voiced stretch may lie anywhere in the period.
        start = mark + int((0.85 if locked else 0.2) * period)
        nearby = smooth[start : mark + int(1.2 * period)]
        locked = len(nearby) > 0
        marks.append(start + int(nearby.argmax()) if locked else mark + UNVOICED_PERIOD)
    return np.array(marks)


def scale_pitch(samples: Waveform, pitch: Waveform, factors: NDArray[np.floating]) -> Waveform:
    """Multiply F0 by `factors`, one per frame of `pitch`. The length and formants are kept."""
    marks = mark_pitch(samples, pitch)
    periods = np.diff(marks, prepend=-UNVOICED_PERIOD, append=marks[-1] + UNVOICED_PERIOD)
    frames = ((marks + PITCH_HOP // 2) // PITCH_HOP).clip(max=len(pitch) - 1)
    padded = np.pad(samples, _MARGIN)
    output = np.zeros_like(padded)
    position, index = 0.0, 0
    while position < len(samples):
        while index + 1 < len(marks) and marks[index] + marks[index + 1] <= 2 * position:
            index += 1
        is_voiced = pitch[frames[index]] > 0
        if not is_voiced:  # copied in place, so that consonants are unchanged
            position = marks[index]
        before, after = periods[index : index + 2]
        phases = np.r_[np.arange(-before, 0) / before, np.arange(after) / after]
        source, target = (_MARGIN + round(center) - before for center in (marks[index], position))
        grain = padded[source : source + len(phases)] * (0.5 + 0.5 * np.cos(np.pi * phases))
        output[target : target + len(phases)] += grain
        position += after / factors[frames[index]] if is_voiced else after
    return output[_MARGIN:-_MARGIN]
