"""The speech that training draws on, at level 1: the speaker's and strangers'."""

from collections.abc import Sequence

import numpy as np
import soxr

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers, speech_level
from voxveil.methods.adaptive.shaping import HOP

CROP_SAMPLES = 264 * HOP  # 2.1 s
_PAUSE_FRAME = SAMPLE_RATE // 10
_PAUSE_POWER = 0.01
_LEAST_STRANGERS = 8
_CROPS_PER_STRANGER = 3
_OTHER_SPEEDS = (0.76, 1.3, 0.82, 1.22, 0.7, 1.38, 0.86, 1.16)


def levelled(clips: Sequence[Waveform]) -> list[Waveform]:
    """Also without the silence at their ends, which is a third of a short clip."""
    trimmed = []
    for clip in clips:
        clip = clip / np.float32(speech_level(clip))
        spoken = np.flatnonzero(frame_powers(clip, _PAUSE_FRAME) > _PAUSE_POWER)
        trimmed.append(clip[max(0, spoken[0] - 1) * _PAUSE_FRAME : (spoken[-1] + 2) * _PAUSE_FRAME])
    return trimmed


def draw_crops(ring: Waveform, count: int, generator: np.random.Generator) -> Waveform:
    """From clips that are joined in a ring, so that every sample is as likely as any other."""
    starts = (generator.random() + np.arange(count) / count) * len(ring)
    return ring.take(starts.astype(int)[:, None] + np.arange(CROP_SAMPLES), mode="wrap")


def draw_strangers(
    strangers: Sequence[Sequence[Waveform]], own: Sequence[Waveform], generator: np.random.Generator
) -> Waveform:
    """Shaped (speakers, crops, samples). In a small corpus, voices at other speeds fill in."""
    voices = [levelled(clips) for clips in strangers]
    real = voices or [list(own)]
    for number, speed in enumerate(_OTHER_SPEEDS[: max(0, _LEAST_STRANGERS - len(voices))]):
        some = real[number % len(real)][:_CROPS_PER_STRANGER]
        voices = [*voices, [soxr.resample(clip, SAMPLE_RATE * speed, SAMPLE_RATE) for clip in some]]
    rings = map(np.concatenate, voices)
    return np.stack([draw_crops(ring, _CROPS_PER_STRANGER, generator) for ring in rings])
