"""Decoding any clip to the working form, whole or piece by piece."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr

from voxveil.audio import MAX_SECONDS, MIN_SECONDS, SAMPLE_RATE, Waveform
from voxveil.audio.channels import downmix_block, find_inverted_channels
from voxveil.audio.levels import frame_powers, level_of_frames, within_full_scale
from voxveil.audio.pauses import cut_at_pauses
from voxveil.audio.readers import AudioReader, open_reader
from voxveil.audio.sources import Source, Span, split_source
from voxveil.errors import ClipError

MIN_RATE = 4_000
SILENT_LEVEL = 1e-4  # -80 dBFS: three steps of 16-bit audio
PIECE_SECONDS = 600
NO_SUCH_CHANNEL = "its file has no such channel"

_BLOCK_FRAMES = 1 << 19
_OVERSHOOT_SECONDS = 0.5  # as Kaldi allows a segment
_IDLE_CHANNEL_POWER = 1e-3
_SAME_SPEECH_CORRELATION = 0.7


@dataclass(frozen=True)
class Survey:
    seconds: float
    level: float
    powers: Waveform  # of its frames, from end to end


def read_clip(source: Source) -> Waveform:
    """Whatever decodes, not what the header claims. Raises ClipError for an unusable clip."""
    return _whole(_decoded(source))


def to_working_form(blocks: Iterable[Waveform], rate: int) -> Waveform:
    """One usable mono clip from blocks shaped (frames, channels)."""
    return _whole(_mono(blocks, rate))


def read_pieces(source: Source, *, at_pauses: bool = True) -> Iterator[Waveform]:
    """A clip of any length in bounded memory. Up to ten minutes, it comes as one piece."""
    most, held, length = PIECE_SECONDS * SAMPLE_RATE, [], 0
    for block in _decoded(source):
        held.append(block)
        length += len(block)
        if length > most + SAMPLE_RATE:
            samples = np.concatenate(held)
            cut = len(cut_at_pauses(samples, PIECE_SECONDS)[0]) if at_pauses else most
            held, length = [samples[cut:]], length - cut
            yield within_full_scale(samples[:cut])
    yield within_full_scale(np.concatenate(held))


def survey(source: Source) -> Survey:
    """Decodes a clip without keeping it. Raises ClipError as `read_clip` does."""
    pieces = [(len(piece), frame_powers(piece)) for piece in read_pieces(source, at_pauses=False)]
    powers = np.concatenate([powers for _, powers in pieces])
    return Survey(sum(length for length, _ in pieces) / SAMPLE_RATE, _audible(powers), powers)


def _whole(blocks: Iterable[Waveform]) -> Waveform:
    samples = within_full_scale(np.concatenate(list(blocks)))
    _audible(frame_powers(samples))
    return samples


def _audible(powers: Waveform) -> float:
    if (level := level_of_frames(powers)) < SILENT_LEVEL:
        raise ClipError("silent")
    return level


def has_inverted_channel(source: Source) -> bool:
    """Return whether downmixing `source` negates one of its channels."""
    path, span = split_source(source)
    with open_reader(path) as reader:
        if reader.channel_count == 1 or span.channel is not None:
            return False
        return any(find_inverted_channels(block).any() for block in _read_span(reader, span))


def _decoded(source: Source) -> Iterator[Waveform]:
    path, span = split_source(source)
    with open_reader(path) as reader:
        yield from _mono(_read_span(reader, span), reader.sample_rate)


def _read_span(reader: AudioReader, span: Span) -> Iterator[Waveform]:
    """Yield `span` in blocks of at least _BLOCK_FRAMES frames, except for the last."""
    if span.channel is not None and span.channel >= reader.channel_count:
        raise ClipError(NO_SUCH_CHANNEL)
    start_frame = round(span.start * reader.sample_rate)
    end_frame = sys.maxsize if span.end is None else round(span.end * reader.sample_rate)
    channels = slice(None) if span.channel is None else slice(span.channel, span.channel + 1)
    offset = buffer_offset = start_frame
    buffer: list[Waveform] = []
    for block in reader.read_blocks(start_frame, end_frame):
        buffer.append(block[:, channels])
        offset += len(block)
        if offset - buffer_offset >= _BLOCK_FRAMES:
            yield _join_blocks(buffer)
            buffer, buffer_offset = [], offset
    if 0 < start_frame == offset < end_frame:
        raise ClipError("it starts after its file has ended")
    if buffer:
        yield _join_blocks(buffer)
    if span.end is not None and end_frame - offset > _OVERSHOOT_SECONDS * reader.sample_rate:
        raise ClipError("it ends after its file does")


def _join_blocks(blocks: list[Waveform]) -> Waveform:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _mono(blocks: Iterable[Waveform], rate: int) -> Iterator[Waveform]:
    resampler = Resampler(rate)
    channel_powers, frames = [], 0
    for block in blocks:
        frames += len(block)
        if frames > MAX_SECONDS * rate:
            raise ClipError(f"longer than {MAX_SECONDS // 3600} hours")
        if block.shape[1] > 1:
            channel_powers.append(frame_powers(block, rate // 20))
        yield resampler.push(downmix_block(block))
    if frames < MIN_SECONDS * rate:
        raise ClipError(f"shorter than {MIN_SECONDS} s")
    if channel_powers and _hold_different_speech(np.concatenate(channel_powers)):
        raise ClipError("its channels hold different speech")
    yield resampler.flush()


def _hold_different_speech(powers: Waveform) -> bool:
    """Two microphones on one speaker grow loud together; two sides of a call do not."""
    mean = powers.mean(axis=0)
    in_use = powers[:, mean > _IDLE_CHANNEL_POWER * mean.max()]
    if in_use.shape[1] < 2 or not in_use.std(axis=0).all():
        return False
    return bool(np.corrcoef(np.sqrt(in_use.T)).min() < _SAME_SPEECH_CORRELATION)


class Resampler:
    """Brings mono chunks to the working rate. The result does not depend on their sizes."""

    def __init__(self, rate: int) -> None:
        if rate < MIN_RATE:
            raise ClipError(f"sampled below {MIN_RATE} Hz")
        self._stream = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def push(self, chunk: Waveform) -> Waveform:
        if not np.isfinite(chunk).all():
            raise ClipError("holds NaN or infinite samples")
        return self._stream.resample_chunk(chunk) if self._stream else chunk

    def flush(self) -> Waveform:
        nothing = np.zeros(0, np.float32)
        return self._stream.resample_chunk(nothing, last=True) if self._stream else nothing
