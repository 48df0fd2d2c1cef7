"""Making two studio voices sound like many people in many rooms."""

import numpy as np
import soxr
from scipy import fft, signal

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import speech_level
from voxveil.audio.warps import warp_envelope

_MOST_WARP = 0.08
_REVERBERANT_SHARE = 0.4
_NARROW_SHARE = 0.25
_SNR_DB = (8, 45)


def disguise(speech: Waveform, speed: float, generator: np.random.Generator) -> Waveform:
    """`speed` scales every frequency, and the pace with them."""
    speech = soxr.resample(speech, SAMPLE_RATE * speed, SAMPLE_RATE)
    speech = warp_envelope(speech, generator.uniform(-_MOST_WARP, _MOST_WARP))
    if generator.random() < _REVERBERANT_SHARE:
        speech = _in_a_room(speech, generator)
    top = generator.uniform(3400, 7000) if generator.random() < _NARROW_SHARE else SAMPLE_RATE
    speech = _coloured(speech, 5, top, generator)
    noise = _coloured(generator.standard_normal(len(speech), np.float32), 12, top, generator)
    strength = speech_level(speech) / noise.std() * 10 ** (-generator.uniform(*_SNR_DB) / 20)
    return (speech + strength * noise).astype(np.float32)


def _in_a_room(speech: Waveform, generator: np.random.Generator) -> Waveform:
    length = int(generator.uniform(0.1, 0.7) * SAMPLE_RATE)
    echoes = generator.standard_normal(length) * np.logspace(0, -3, length)
    echoes *= generator.uniform(0.2, 1) / np.linalg.norm(echoes)
    echoes[0] = 1
    return signal.fftconvolve(speech, echoes)[: len(speech)]


def _coloured(
    sound: Waveform, decibels: float, top: float, generator: np.random.Generator
) -> Waveform:
    size = fft.next_fast_len(len(sound), real=True)
    hertz = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    knots = np.linspace(0, np.sqrt(hertz[-1]), 9)
    curve = np.interp(np.sqrt(hertz), knots, generator.normal(0, decibels, len(knots)))
    gains = 10 ** (curve / 20) / (1 + (hertz / top) ** 24)
    return fft.irfft(fft.rfft(sound, size) * gains, size)[: len(sound)]
