"""Selection of the decoder for a file from its header."""

import enum
import os
import re
import struct
from typing import BinaryIO


class Decoder(enum.Enum):
    LIBSNDFILE = enum.auto()
    FFMPEG = enum.auto()
    FFMPEG_IGNORING_LENGTH = enum.auto()  # a WAV file whose header understates its data size


# PCM, IEEE float, A-law and mu-law; then NMS and G.721 ADPCM, which FFmpeg does not decode.
_LIBSNDFILE_WAV_TAGS = (0x1, 0x3, 0x6, 0x7, 0x38, 0x40)
_EXTENSIBLE_WAV_TAG = 0xFFFE
_MAX_WAV_CHUNK_COUNT = 1000
_METADATA_PREFIXES = (b"LIST", b"ID3", b"id3", b"TAG", b"APETAGEX")
# Containers that FFmpeg lacks, or of which it reads fewer variants than libsndfile.
_LIBSNDFILE_SIGNATURES = re.compile(
    rb"RIFX|dns\.| paf|fap |MATLAB 5|2BIT|PVF1|Creative Voice|ALawSoundFile|Extended Instrument"
    rb"|\x64\xa3[\x01-\x04]\0|\0[\x01-\x04]\xa3\x64"  # IRCAM
    rb"|FORM....(?:AIF[FC]|8SVX|16SV)|riff|caff.{24}alac"  # AIFF, IFF, Wave64, ALAC in CAF
    rb"|\xf0\x7e.\x01|\x01\x04"  # MIDI sample dump, MPC 2000
    rb"|\0.{7}\0\x02\0\0"  # HTK
    rb"|\0\0\0\0\x01\0\0\0\x01\0\0\0|\0\0\x03\xe8\0\0\0\x01\0\0\0\x01",  # MAT4
    re.DOTALL,
)


def select_decoder(file: BinaryIO) -> Decoder:
    """Return libsndfile for the formats that it reads exactly, and FFmpeg for all others."""
    header = file.read(36)
    if header.startswith(b"fLaC"):
        # An encoder that writes to a pipe leaves the 36-bit sample count of STREAMINFO at 0.
        sample_count = int.from_bytes(header[21:26]) % (1 << 36)
        return Decoder.LIBSNDFILE if sample_count else Decoder.FFMPEG
    if header.startswith(b"RIFF") and header[8:12] == b"WAVE":
        return _select_wav_decoder(file)
    if header.startswith(b"RF64"):  # its data size is in the ds64 chunk
        return Decoder.LIBSNDFILE if any(header[28:36]) else Decoder.FFMPEG_IGNORING_LENGTH
    return Decoder.LIBSNDFILE if _LIBSNDFILE_SIGNATURES.match(header) else Decoder.FFMPEG


def _select_wav_decoder(file: BinaryIO) -> Decoder:
    offset, format_tag = 12, None
    for _ in range(_MAX_WAV_CHUNK_COUNT):
        file.seek(offset)
        if len(chunk := file.read(34)) < 8:
            break
        chunk_id, size = struct.unpack_from("<4sI", chunk)
        if chunk_id == b"fmt ":
            format_tag = int.from_bytes(chunk[8:10], "little")
            if format_tag == _EXTENSIBLE_WAV_TAG:
                format_tag = int.from_bytes(chunk[32:34], "little")
        elif chunk_id == b"data":
            end = offset + 8 + size
            # Some writers omit the pad byte after a chunk of odd size.
            if _has_samples_at(file, end) and _has_samples_at(file, end + size % 2):
                return Decoder.FFMPEG_IGNORING_LENGTH
            return Decoder.LIBSNDFILE if format_tag in _LIBSNDFILE_WAV_TAGS else Decoder.FFMPEG
        offset += 8 + size + size % 2
    return Decoder.FFMPEG


def _has_samples_at(file: BinaryIO, offset: int) -> bool:
    """Return whether the bytes from `offset` on are neither a RIFF chunk nor a metadata tag."""
    remaining_size = file.seek(0, os.SEEK_END) - offset
    file.seek(offset)
    if len(chunk := file.read(8)) < 8 or chunk.startswith(_METADATA_PREFIXES):
        return False
    chunk_id, size = struct.unpack("<4sI", chunk)
    return not (re.fullmatch(rb"[ -~]{4}", chunk_id) and size <= remaining_size)
