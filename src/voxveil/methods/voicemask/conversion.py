"""Pitch marks, a frame round each, its spectrum warped, and PSOLA."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from voxveil.audio import Waveform
from voxveil.audio.levels import at_level_of
from voxveil.audio.pitch import track_pitch
from voxveil.audio.psola import UNVOICED_PERIOD, Marks, mark_pitch
from voxveil.audio.warps import compound
from voxveil.methods.base import Disguise, Equipment, Utterance
from voxveil.methods.voicemask.draws import choose_direction, draw_cuts, draw_warp
from voxveil.methods.voicemask.settings import VoiceMaskSettings

_FFT_SIZES = (256, 512, 1024)
_MARGIN = _FFT_SIZES[-1]
_ROOM = 3  # an FFT spans this many periods: two for the frame, and one for the warp to spread into
_FRAMES_AT_ONCE = 1024


def load(settings: VoiceMaskSettings, equipment: Equipment) -> Disguise:
    def disguise(utterance: Utterance, generator: np.random.Generator) -> Waveform:
        samples = utterance.samples
        pitch = track_pitch(samples)
        marks = mark_pitch(samples, pitch)
        direction = choose_direction(settings, utterance.sex, pitch, generator)
        cuts = np.searchsorted(marks, draw_cuts(samples, settings.segment_seconds, generator))
        padded, output = np.pad(samples, _MARGIN), np.zeros(len(samples) + 2 * _MARGIN, np.float32)
        periods = np.diff(marks, prepend=-UNVOICED_PERIOD, append=marks[-1] + UNVOICED_PERIOD)
        for first, last in itertools.pairwise([0, *cuts, len(marks)]):
            warp = draw_warp(settings, direction, generator)
            for start in range(first, last, _FRAMES_AT_ONCE):
                some = np.arange(start, min(start + _FRAMES_AT_ONCE, last))
                _add_warped(padded, marks[some] + _MARGIN, periods[[some, some + 1]], warp, output)
        return at_level_of(output[_MARGIN:-_MARGIN], samples)

    return disguise


def _add_warped(
    samples: Waveform, marks: Marks, periods: Marks, warp: tuple[float, float], output: Waveform
) -> None:
    """Each frame rises from the mark before and falls to the next, so the windows add up to one."""
    size_of = np.searchsorted(_FFT_SIZES[:-1], _ROOM * periods.max(axis=0))
    for number, size in enumerate(_FFT_SIZES):
        chosen = size_of == number
        starts, (before, after) = marks[chosen] - size // 2, periods[:, chosen, None]
        steps = np.arange(size // 2, dtype=np.float32)
        phases = np.hstack([(size // 2 - steps) / np.float32(before), steps / np.float32(after)])
        windows = 0.5 + 0.5 * np.cos(np.float32(np.pi) * np.minimum(phases, 1))
        frames = sliding_window_view(samples, size)[starts] * windows
        for start, frame in zip(starts.tolist(), _warped(frames, *warp), strict=True):
            output[start : start + size] += frame


def _warped(frames: Waveform, alpha: float, beta: float) -> Waveform:
    # With the pulse at time zero the phase turns slowly, so bins can be interpolated.
    spectra = fft.rfft(fft.ifftshift(frames, axes=1))
    bins = spectra.shape[1]
    omega = np.linspace(0, np.pi, bins)
    sources = np.interp(omega, compound(omega, alpha, beta), np.arange(bins))
    below = np.minimum(sources.astype(int), bins - 2)
    share = (sources - below).astype(np.float32)
    moved = spectra[:, below] * (1 - share) + spectra[:, below + 1] * share
    return fft.fftshift(fft.irfft(moved), axes=1)
