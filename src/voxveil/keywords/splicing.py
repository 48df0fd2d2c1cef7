"""The sounds that stand in for keywords, and joining them to the speech without a click."""

import itertools
from collections.abc import Sequence

import numpy as np
import soxr

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_level_of, frame_powers, make_tone, speech_level
from voxveil.audio.pitch import median_pitch
from voxveil.models.tts.base import TtsModel

Spans = Sequence[tuple[int, int]]  # in samples; in order, and none overlaps another

_NEARBY = 5 * SAMPLE_RATE
_FADE = SAMPLE_RATE // 100
_GAP = 5 * _FADE
_NOISE = 0.4
_MOST_SHIFT = 1.12
_SPOKEN_POWER = 1e-3


def splice(samples: Waveform, spans: Spans, sounds: Sequence[Waveform]) -> Waveform:
    pieces, done = [], 0
    for (start, stop), sound in zip(spans, sounds, strict=True):
        pieces += [_faded(samples[done:start], rise=done > 0), _faded(sound)]
        done = stop
    return np.concatenate([*pieces, _faded(samples[done:], rise=done > 0, fall=False)])


def _faded(piece: Waveform, rise: bool = True, fall: bool = True) -> Waveform:
    piece, length = piece.copy(), min(_FADE, len(piece) // 2)
    ramp = np.sin(np.linspace(0, np.pi / 2, length, dtype=np.float32)) ** 2
    if rise:
        piece[:length] *= ramp
    if fall:
        piece[len(piece) - length :] *= ramp[::-1]
    return piece


def fill(samples: Waveform, spans: Spans, kind: str) -> Waveform:
    """With `silence`, or a `tone` a little softer than the speech."""
    level = speech_level(samples) * (kind == "tone")
    return splice(samples, spans, [make_tone(stop - start, level) for start, stop in spans])


def speak_over(
    samples: Waveform,
    spans: Spans,
    words: Sequence[str],
    tts: TtsModel,
    generator: np.random.Generator,
) -> Waveform:
    sounds = [
        _say(word, tts, samples[max(0, start - _NEARBY) : stop + _NEARBY], generator)
        for word, (start, stop) in zip(words, spans, strict=True)
    ]
    return splice(samples, spans, sounds)


def _say(word: str, tts: TtsModel, speech: Waveform, generator: np.random.Generator) -> Waveform:
    """In the voice that is nearest the speaker's in pitch, moved towards it, and as loud."""
    pitch = median_pitch(speech)
    voice = min(tts.stock_voices, key=lambda voice: abs(np.log(voice.pitch_hz / pitch)))
    shift = float(np.clip(pitch / voice.pitch_hz, 1 / _MOST_SHIFT, _MOST_SHIFT))
    prior = tts.encode_phonemes([*itertools.chain(*tts.phonemize_text(f"{word}."))], voice)
    sound = tts.synthesize_speech(prior, shift * prior.frames, generator, noise_scale=_NOISE)
    sound = soxr.resample(sound, SAMPLE_RATE * shift, SAMPLE_RATE)
    spoken = np.flatnonzero(frame_powers(sound, _FADE) > _SPOKEN_POWER * speech_level(sound) ** 2)
    trimmed = sound[max(0, spoken[0] - 1) * _FADE : (spoken[-1] + 2) * _FADE]
    return np.pad(_faded(at_level_of(trimmed, speech)), _GAP)
