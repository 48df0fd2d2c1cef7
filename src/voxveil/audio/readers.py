"""Opening an audio file with the decoder for its format."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import av
import soundfile

from voxveil.audio import Waveform
from voxveil.audio.ffmpeg import FfmpegReader
from voxveil.audio.formats import Decoder, select_decoder
from voxveil.audio.libsndfile import LibsndfileReader
from voxveil.buckets import local_copy
from voxveil.errors import ClipError

# Increment it when a file would decode to other audio, so that stored probes are discarded.
DECODER_VERSION = 2

_NOT_AUDIO = "not audio that can be decoded (WAV, FLAC, MP3, Ogg, Opus, M4A, AAC, MP4, WebM, WMA)"
_HEADERLESS_SUFFIXES = (".pcm", ".raw")


class AudioReader(Protocol):
    sample_rate: int
    channel_count: int
    declared_seconds: float | None  # from the header, which may be wrong

    def read_blocks(self, start_frame: int, end_frame: int) -> Iterator[Waveform]: ...

    def close(self) -> None: ...


@contextlib.contextmanager
def open_reader(path: Path) -> Iterator[AudioReader]:
    """Yield a reader for one call of `read_blocks`. Decoding errors become ClipError."""
    if path.suffix.lower() in _HEADERLESS_SUFFIXES:
        raise ClipError("not audio that can be decoded: raw PCM states no sample rate or format")
    path = local_copy(path)
    if not path.is_file():
        raise ClipError("its file is missing")
    with path.open("rb") as file:
        decoder = select_decoder(file)
    try:
        reader: AudioReader = (
            LibsndfileReader(path)
            if decoder is Decoder.LIBSNDFILE
            else FfmpegReader(path, decoder is Decoder.FFMPEG_IGNORING_LENGTH)
        )
        with contextlib.closing(reader):
            yield reader
    except (soundfile.SoundFileError, av.FFmpegError):
        raise ClipError(_NOT_AUDIO) from None
