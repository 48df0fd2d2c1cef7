"""Decoding through FFmpeg, with sample-exact access to segments.

A container's timestamps are rounded or estimated, so a position is a count of decoded frames. One
pass over a file records that count at packets about a second apart, and each segment is decoded
from the nearest of them.
"""

import bisect
import contextlib
import functools
import itertools
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from voxveil.audio import MAX_SECONDS, Waveform
from voxveil.errors import ClipError
from voxveil.storage import file_status

# No playlist, concat script or other format that names further inputs is among these.
_DEMUXERS = (
    "aac,ac3,amr,ape,asf,au,avi,caf,eac3,flac,flv,gsm,matroska,mov,mp3,mpeg,mpegts,"
    "nistsphere,ogg,shn,tta,wav,wv"
)
# These have no index, and would reach a timestamp by reading the file from its start.
_BYTE_SEEK_DEMUXERS = ("aac", "ac3", "amr", "eac3", "mp3")
_MIN_SEEK_SECONDS = 30  # an earlier segment is decoded from the start, without an index
_PREROLL_SEEK_POINTS = 2  # a decoder's output depends on the packets before it
_MAX_INDEXED_SECONDS = 25 * MAX_SECONDS
_MAX_INVALID_PACKET_FRACTION = 0.01
_ALLOWED_INVALID_PACKET_COUNT = 2  # a truncated last packet, or a tag between two joined files

_DecodedPackets = Iterator[tuple["av.Packet[av.AudioStream]", list[av.AudioFrame]]]


@dataclass
class _SeekIndex:
    """Parallel arrays with one entry per seek point, and the file's length in frames."""

    frame_offsets: "array[int]" = field(default_factory=lambda: array("q"))
    byte_offsets: "array[int]" = field(default_factory=lambda: array("q"))
    timestamps: "array[int]" = field(default_factory=lambda: array("q"))
    frame_count: int = 0


class FfmpegReader:
    """Reads the file's main audio stream at the rate and channel count of its first frame."""

    def __init__(self, path: Path, ignore_length: bool) -> None:
        self._path, self._ignore_length = path, ignore_length
        self._resources = contextlib.ExitStack()
        self._packet_count = self._invalid_packet_count = 0
        try:
            container = self._open_container()
            decoded = self._decode_packets(container)
            first = next((pair for pair in decoded if pair[1]), None)
            if first is None:
                raise av.InvalidDataError(0, "No audio frame")
        except BaseException:
            self.close()
            raise
        self._decoded: _DecodedPackets = itertools.chain([first], decoded)
        self._layout = first[1][0].layout
        self.sample_rate: int = first[1][0].sample_rate
        self.channel_count: int = self._layout.nb_channels
        self.declared_seconds = container.duration / av.time_base if container.duration else None

    def close(self) -> None:
        self._resources.close()

    def read_blocks(self, start_frame: int, end_frame: int) -> Iterator[Waveform]:
        """Yield blocks shaped (frames, channels), from `start_frame` to `end_frame` or the end."""
        offset, decoded = 0, self._decoded
        if start_frame >= _MIN_SEEK_SECONDS * self.sample_rate:
            stamp = file_status(self._path).stamp
            index = _get_seek_index(self._path, self._ignore_length, stamp)
            if index and (seek_result := self._seek_before(start_frame, index)):
                offset, decoded = seek_result
                # After a seek, FFmpeg may not trim the encoder's padding from the end.
                end_frame = min(end_frame, index.frame_count)
        for block in self._convert_frames(frame for _, frames in decoded for frame in frames):
            if len(selected := block[max(0, start_frame - offset) : end_frame - offset]):
                yield selected
            if (offset := offset + len(block)) >= end_frame:
                break
        allowed_count = _MAX_INVALID_PACKET_FRACTION * self._packet_count
        if self._invalid_packet_count > _ALLOWED_INVALID_PACKET_COUNT + allowed_count:
            raise ClipError(f"over {_MAX_INVALID_PACKET_FRACTION:.0%} of its packets are corrupt")

    def build_seek_index(self) -> _SeekIndex | None:
        """Return None if the sample rate changes, since frame counts then depend on a resampler."""
        index, previous_position, next_offset = _SeekIndex(), None, 0
        for packet, frames in self._decoded:
            if any(frame.sample_rate != self.sample_rate for frame in frames):
                return None
            # Packets can share a position, as in an Ogg page: only the first is identified by it.
            if packet.pos is not None and packet.pos != previous_position:
                previous_position = packet.pos
                if index.frame_count >= next_offset and packet.pts is not None:
                    index.frame_offsets.append(index.frame_count)
                    index.byte_offsets.append(packet.pos)
                    index.timestamps.append(packet.pts)
                    next_offset = index.frame_count + self.sample_rate
            index.frame_count += sum(frame.samples for frame in frames)
            if index.frame_count > _MAX_INDEXED_SECONDS * self.sample_rate:
                raise ClipError(f"its file is longer than {_MAX_INDEXED_SECONDS // 3600} hours")
        return index

    def _open_container(self) -> InputContainer:
        # FFmpeg gets an open file and no protocol, so it can open no path or URL by itself.
        options = {"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"}
        if self._ignore_length:
            options["ignore_length"] = "1"
        file = self._resources.enter_context(self._path.open("rb"))
        container = av.open(file, "r", container_options=options)
        return self._resources.enter_context(container)

    def _seek_before(
        self, start_frame: int, index: _SeekIndex
    ) -> tuple[int, _DecodedPackets] | None:
        """Return a frame offset up to `start_frame`, and the decoded packets from there on.

        Return None if the demuxer cannot reach the seek point, as in a chained Ogg file.
        """
        point = bisect.bisect_right(index.frame_offsets, start_frame) - 1
        if (preroll_point := point - _PREROLL_SEEK_POINTS) < 0:
            return None
        container = self._open_container()
        try:
            if container.format.name in _BYTE_SEEK_DEMUXERS:
                container.seek(index.byte_offsets[preroll_point], unsupported_byte_offset=True)
            else:
                container.seek(index.timestamps[preroll_point], stream=_select_stream(container))
        except av.error.PermissionError:  # FFmpeg's generic failure, -1
            return None
        decoded, has_preroll = self._decode_packets(container), False
        for packet, frames in decoded:
            if packet.pos is not None and packet.pos >= index.byte_offsets[point]:
                if packet.pos > index.byte_offsets[point] or not has_preroll:
                    break
                self._packet_count = self._invalid_packet_count = 0
                return index.frame_offsets[point], itertools.chain([(packet, frames)], decoded)
            has_preroll |= bool(frames)
        return None

    def _decode_packets(self, container: InputContainer) -> _DecodedPackets:
        """Like the ffmpeg command, skip and count each packet that does not decode."""
        stream = _select_stream(container)
        for packet in container.demux(stream):
            self._packet_count += 1
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                self._invalid_packet_count += 1
                frames = []
            yield packet, frames

    def _convert_frames(self, frames: Iterable[av.AudioFrame]) -> Iterator[Waveform]:
        # A resampler accepts one input format, and joined files can have several.
        runs = itertools.groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate))
        for _, run in runs:
            resampler = av.AudioResampler("flt", self._layout, self.sample_rate, threads=1)
            for frame in itertools.chain(run, [None]):
                for converted in resampler.resample(frame):
                    count = converted.samples * self.channel_count
                    samples = np.frombuffer(memoryview(converted.planes[0]), np.float32, count)
                    yield samples.reshape(-1, self.channel_count)


def _select_stream(container: InputContainer) -> av.AudioStream:
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
        raise av.InvalidDataError(0, "No audio stream with a known codec")
    return stream


@functools.lru_cache(maxsize=1024)  # 86 kB per hour of audio
def _get_seek_index(path: Path, ignore_length: bool, stamp: str) -> _SeekIndex | None:
    with contextlib.closing(FfmpegReader(path, ignore_length)) as reader:
        return reader.build_seek_index()
