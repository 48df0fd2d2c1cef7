"""How loud speech is, and keeping it within bounds."""

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform

_FRAME = 512
_USUAL_LEVEL = 0.08
_PAUSE_BELOW_MEAN = 0.1
_TONE_HERTZ, _TONE_LEVEL = 1000, 0.5


def frame_powers(samples: Waveform, frame: int = _FRAME) -> Waveform:
    """The variance of each whole frame along the first axis, so an offset does not count."""
    frame = min(frame, len(samples))
    whole = samples[: len(samples) // frame * frame]
    frames = whole.reshape(-1, frame, *samples.shape[1:])
    centred = frames - np.einsum("ij...->i...", frames)[:, None] / frame
    return np.einsum("ij...,ij...->i...", centred, centred) / frame  # twice as fast as var()


def speech_level(samples: Waveform) -> float:
    """RMS without the pauses, so that silence around speech does not weaken its protection."""
    return level_of_frames(frame_powers(samples))


def spoken_frames(powers: Waveform) -> NDArray[np.bool_]:
    return powers >= _PAUSE_BELOW_MEAN * powers.mean()


def level_of_frames(powers: Waveform) -> float:
    return float(np.sqrt(powers[spoken_frames(powers)].mean()))


def within_full_scale(samples: Waveform) -> Waveform:
    """The samples, turned down as a whole if any would clip."""
    peak = max(samples.max(), -samples.min())
    return samples / peak if peak > 1 else samples


class RunningLevel:
    """The RMS of the last few seconds of a stream, however it is cut into chunks."""

    _KEEP = float(np.exp(-1 / (3 * SAMPLE_RATE)))

    def __init__(self, start: float) -> None:
        self._state = np.array([start**2])

    def follow(self, chunk: Waveform) -> Waveform:
        from scipy.signal import lfilter  # a second to import, and files never need it

        if not len(chunk):
            return chunk
        power, self._state = lfilter([1 - self._KEEP], [1, -self._KEEP], chunk**2, zi=self._state)
        return np.sqrt(power).astype(np.float32)


class RunningHeadroom:
    """Keeps a stream within full scale: turned down by its highest peak so far, and left there."""

    def __init__(self) -> None:
        self._peak = np.float32(1)

    def limit(self, chunk: Waveform) -> Waveform:
        peaks = np.maximum(np.maximum.accumulate(np.abs(chunk)), self._peak)
        self._peak = peaks.max(initial=self._peak)
        return np.divide(chunk, peaks, dtype=np.float32)


def at_level_of(samples: Waveform, model: Waveform) -> Waveform:
    """The samples, as loud as the model."""
    return samples * np.float32(speech_level(model) / max(speech_level(samples), 1e-9))


def at_usual_level(samples: Waveform) -> Waveform:
    """For a new voice: how loud a recording was tells of its speaker too."""
    return samples * np.float32(_USUAL_LEVEL / max(speech_level(samples), 1e-9))


def make_tone(sample_count: int, speech_rms: float) -> Waveform:
    """Return a 1 kHz tone that is a little softer than speech of RMS `speech_rms`."""
    phases = 2 * np.pi * _TONE_HERTZ / SAMPLE_RATE * np.arange(sample_count)
    return _TONE_LEVEL * speech_rms * np.sin(phases).astype(np.float32)


def middle(samples: Waveform, seconds: float) -> Waveform:
    start = max(0, (len(samples) - int(seconds * SAMPLE_RATE)) // 2)
    return samples[start : len(samples) - start]
