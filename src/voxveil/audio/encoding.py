"""Encoding audio without loss or tags, and telling whether a file has any."""

import io
import struct
from collections.abc import Iterable

import numpy as np
import soundfile

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import within_full_scale

_STREAM_INFO, _COMMENTS = 0, 4  # kinds of block in a FLAC file's header
_LAST_BLOCK = 0x80


def encode(samples: Waveform, container: str) -> bytes:
    """16-bit `flac` or `wav`."""
    return encode_pieces([samples], container)[0]


def encode_pieces(pieces: Iterable[Waveform], container: str) -> tuple[bytes, float]:
    """Also gives the seconds. In memory, since libsndfile would hide a full disk."""
    encoded, frames = io.BytesIO(), 0
    with soundfile.SoundFile(encoded, "w", SAMPLE_RATE, 1, "PCM_16", format=container) as file:
        for piece in pieces:
            scaled = within_full_scale(piece) * 32767
            file.write(np.rint(scaled, out=scaled).astype(np.int16))
            frames += len(piece)
    return encoded.getvalue(), frames / SAMPLE_RATE


def is_bare(data: bytes) -> bool:
    """Whether a WAV or FLAC file's header holds nothing but the form of its samples."""
    try:
        return _is_bare_flac(data) if data.startswith(b"fLaC") else _is_bare_wav(data)
    except (struct.error, IndexError):
        return False


def _is_bare_wav(data: bytes) -> bool:
    chunks = struct.unpack_from("<4s4x8sI16x4sI", data)
    return chunks == (b"RIFF", b"WAVEfmt ", 16, b"data", len(data) - 44)


def _is_bare_flac(data: bytes) -> bool:
    end, kind = 4, 0
    while not kind & _LAST_BLOCK:
        kind, start = data[end], end + 4
        end = start + int.from_bytes(data[end + 1 : start])
        if kind & ~_LAST_BLOCK == _COMMENTS:  # libFLAC always writes one, with its own name
            (vendor,) = struct.unpack_from("<I", data, start)
            if data[start + 4 + vendor : end] != bytes(4):
                return False
        elif kind & ~_LAST_BLOCK != _STREAM_INFO:
            return False
    return True
