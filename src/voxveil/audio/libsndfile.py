"""Decoding through libsndfile, for the formats that `formats.select_decoder` assigns to it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from voxveil.audio import Waveform

_BLOCK_FRAMES = 1 << 19


class _ForwardReader(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which is slow in FLAC."""

    def seekable(self) -> bool:
        return False


class LibsndfileReader:
    def __init__(self, path: Path) -> None:
        self._file = _ForwardReader(path)
        self.sample_rate: int = self._file.samplerate
        self.channel_count: int = self._file.channels
        self.declared_seconds: float | None = self._file.frames / self.sample_rate

    def close(self) -> None:
        self._file.close()

    def read_blocks(self, start_frame: int, end_frame: int) -> Iterator[Waveform]:
        """Yield blocks shaped (frames, channels), from `start_frame` to `end_frame` or the end."""
        file = self._file
        if start_frame >= file.frames:
            return
        if start_frame and soundfile.SoundFile.seekable(file):
            file.seek(start_frame)
        else:  # ADPCM codecs cannot seek
            for offset in range(0, start_frame, _BLOCK_FRAMES):
                file.read(min(_BLOCK_FRAMES, start_frame - offset), dtype="int16")
        remaining_count = max(0, end_frame - start_frame)
        while len(block := self._read_block(min(remaining_count, _BLOCK_FRAMES))):
            remaining_count -= len(block)
            yield block

    def _read_block(self, frame_count: int) -> Waveform:
        if self._file.subtype != "PCM_16":
            return self._file.read(frame_count, dtype="float32", always_2d=True)
        block = self._file.read(frame_count, dtype="int16", always_2d=True).astype(np.float32)
        block *= 2.0**-15  # the same values as libsndfile's own conversion, which is slower
        return block
