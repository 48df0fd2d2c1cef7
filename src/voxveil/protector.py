"""Protecting arrays and live streams with a perturbation that a job has trained."""

import math
import warnings
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.files import SILENT_LEVEL, Resampler, to_working_form
from voxveil.audio.levels import RunningHeadroom, within_full_scale
from voxveil.buckets import as_path, is_remote
from voxveil.errors import InputError, some_of
from voxveil.methods.base import Perturbation
from voxveil.methods.store import load_perturbation, read_record
from voxveil.schemas.tables import SPEAKERS
from voxveil.workspace import read_marker

_MAX_CHANNELS = 32


class Stream:
    """Takes mono chunks of any size and gives protected 16 kHz audio."""

    def __init__(self, perturbation: Perturbation, sample_rate: int, level: float | None) -> None:
        if level is not None and not (math.isfinite(level) and SILENT_LEVEL <= level <= 1):
            raise InputError(f"level is the RMS of the speech, from {SILENT_LEVEL} to 1.")
        self._resampler = Resampler(sample_rate)
        self._filter = perturbation.stream(level)
        self._headroom = RunningHeadroom()

    def push(self, chunk: ArrayLike) -> Waveform:
        """What is ready so far. Resampling and the adaptive method hold a little back."""
        frames = _frames(chunk)
        if frames.shape[1] != 1:
            raise InputError("A stream takes one channel.")
        return self._headroom.limit(self._filter.push(self._resampler.push(frames[:, 0])))

    def flush(self) -> Waveform:
        """Ends the stream, and gives what was held back."""
        last = self._filter.push(self._resampler.flush())
        return self._headroom.limit(np.concatenate([last, self._filter.flush()]))


class Protector:
    """One speaker's protection. It holds a secret: with it, the protection can be undone."""

    def __init__(self, perturbation_file: str | PathLike[str]) -> None:
        self._perturbation = load_perturbation(path := as_path(str(perturbation_file)))
        if read_record(path).narrow:
            warnings.warn(
                "This speaker was trained on three short clips or fewer, and is protected in those "
                "alone. For new speech, train on four clips or more, or on a minute of speech.",
                stacklevel=2,
            )

    @classmethod
    def load(cls, work: str | PathLike[str], speaker: str | None = None) -> Self:
        """From the last `train` or `protect` in a work folder, by the corpus's own speaker id."""
        root = as_path(str(work)) if is_remote(work) else Path(work).expanduser()
        rows = SPEAKERS.read(root / SPEAKERS.location, "load") if read_marker(root) else []
        trained = {row.speaker_id: row.perturbation for row in rows if row.perturbation}
        if not trained:
            raise InputError(f"{root} holds no trained speaker. Run `voxveil train` first.")
        name = next(iter(trained)) if speaker is None and len(trained) == 1 else str(speaker)
        if name not in trained:
            raise InputError(f"Name one of the speakers in {root}: {some_of(trained, 10)}.")
        return cls(root / trained[name])

    def protect(
        self, samples: ArrayLike, sample_rate: int, *, level: float | None = None
    ) -> Waveform:
        """A whole clip, shaped (frames,) or (frames, channels), as protected mono at 16 kHz.

        With no `level` it is treated as a job treats a file; with one, exactly as a stream is.
        """
        if level is None:
            clip = to_working_form([_frames(samples)], sample_rate)
            return within_full_scale(self._perturbation.apply(clip))
        stream = self.stream(sample_rate, level=level)
        return np.concatenate([stream.push(samples), stream.flush()])

    def stream(self, sample_rate: int = SAMPLE_RATE, *, level: float | None = None) -> Stream:
        """`level` fixes the RMS of the speech. With none, the last few seconds set it."""
        return Stream(self._perturbation, sample_rate, level)


def _frames(samples: ArrayLike) -> Waveform:
    """Float samples shaped (frames, channels)."""
    array = np.asarray(samples)
    if array.dtype in (np.int16, np.int32):
        array = array / -np.iinfo(array.dtype).min
    if array.dtype.kind != "f":
        raise InputError(f"Samples must be floats, int16 or int32, not {array.dtype}.")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= _MAX_CHANNELS:
        raise InputError(
            f"Samples must be shaped (frames,) or (frames, channels), not {array.shape}."
        )
    return np.ascontiguousarray(array, np.float32)
