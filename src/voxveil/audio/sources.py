"""A clip's source as one string: a path, or a path with a span, as in `call.wav#t=3.0,7.5&c=1`."""

import functools
import hashlib
import math
import re
from dataclasses import dataclass
from pathlib import Path

from voxveil.buckets import as_path
from voxveil.errors import VoxveilError
from voxveil.storage import file_sha256, file_status

Source = Path | str

PADDING_SECONDS = 0.5  # segments often reach into each other by less
_SPANNED = re.compile(r"(.*)#t=([\d.e+-]+),([\d.e+-]*)&c=(\d*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Span:
    start: float = 0.0  # seconds
    end: float | None = None  # None is the file's end
    channel: int | None = None  # from 0; None is all of them, mixed

    def compute_overlap_s(self, other: "Span") -> float:
        """Return the seconds that both spans hold; 0 if they are on different channels."""
        end = min(math.inf if span.end is None else span.end for span in (self, other))
        channels = {self.channel, other.channel}
        shares_channel = None in channels or len(channels) == 1
        return max(0.0, end - max(self.start, other.start)) if shares_channel else 0.0

    def shares_speech(self, other: "Span") -> bool:
        return self.compute_overlap_s(other) > PADDING_SECONDS

    def of(self, path: Source) -> str:
        if not self.start and self.end is None and self.channel is None:
            return str(path)
        end, channel = ("" if value is None else value for value in (self.end, self.channel))
        return f"{path}#t={self.start},{end}&c={channel}"


WHOLE = Span()


@functools.lru_cache(maxsize=4)  # hashing and decoding each ask
def split_source(source: Source) -> tuple[Path, Span]:
    if not (parts := _SPANNED.fullmatch(str(source))):
        return as_path(source), WHOLE
    path, start, end, channel = parts.groups()
    return as_path(path), Span(
        float(start), float(end) if end else None, int(channel) if channel else None
    )


def excerpt(source: Source, start: float, seconds: float) -> str:
    path, span = split_source(source)
    return Span(span.start + start, span.start + start + seconds, span.channel).of(path)


def source_sha256(source: Source) -> str:
    """The file's own, or for a span one that is made of the file's and the span."""
    path, span = split_source(source)
    if span == WHOLE:
        return file_sha256(path)
    return compute_span_sha256(_recording(path, file_status(path).stamp), span)


def compute_span_sha256(recording_sha256: str, span: Span) -> str:
    """Return the checksum of the segment `span` of the file with `recording_sha256`."""
    return hashlib.sha256(span.of(recording_sha256).encode()).hexdigest()


@functools.lru_cache(maxsize=1 << 14)
def _recording(path: Path, stamp: str) -> str:
    """Read once, though it may be cut into thousands of clips."""
    return file_sha256(path)


def check_unchanged(source: Source, sha256: str) -> None:
    if source_sha256(source) != sha256:
        raise VoxveilError(f"{source} changed during the run. Run the same command again")
