"""Steering converted frames towards the public voice's own way of saying the transcript.

The transcript's phonemes are aligned with what the converter heard. Wherever they fit, their
frames replace its guesses, which takes the accent out and makes the words clear.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import logsumexp

from voxveil.audio import Waveform
from voxveil.methods.resynthesis.converter import Converter, sound_classes
from voxveil.models.monotonic_alignment import find_monotonic_path
from voxveil.models.split_voice import Plan, SplitVoice

Indices = NDArray[np.intp]

_PAUSES = ",.?!;:^$"
_SILENT_TOO = ' "-()'
_LEAST_ODDS, _UNMET_ODDS = -8, -4  # natural logarithms
_PRIOR_WEIGHT, _DISTANCE_WEIGHT = 0.5, 2
_PAUSE_FRAMES = 6  # more than the voice would take between two words
_OWN_TIMING = 0.7  # inside a word, how far its sounds take the voice's timing for the speaker's
_FIT_FRAMES, _WORST_FIT = 35, -3


def follow_transcript(
    text: str, voice: SplitVoice, converter: Converter, means: Waveform, log_odds: Waveform
) -> tuple[Waveform, NDArray[np.bool_]]:
    """The voice's standardised means for each frame, and which frames they fit."""
    phonemes = [sound for sentence in voice.phonemes(text) for sound in [" ", *sentence]][1:]
    frames = means.shape[1]
    if not phonemes or 2 * len(phonemes) + 3 > frames:
        return means, np.zeros(frames, bool)
    plan = voice.plan(phonemes)
    wanted = (
        (torch.from_numpy(plan.means) - converter.latent_mean) / converter.latent_scale
    ).numpy()
    known = converter.classes.numpy()
    classes = sound_classes(plan.tokens)
    rows = np.searchsorted(known, classes).clip(max=len(known) - 1)
    odds = np.where(
        (known[rows] == classes)[:, None], log_odds[rows].clip(_LEAST_ODDS), _UNMET_ODDS
    )

    def among(sounds: str, these: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.isin(these // 2, [voice.token_of.get(sound, -1) for sound in sounds])

    may_pause = among(_PAUSES + _SILENT_TOO, classes)
    silence = logsumexp(log_odds[among(_PAUSES, known)], axis=0).clip(_LEAST_ODDS)
    distances = torch.cdist(torch.from_numpy(wanted.T), torch.from_numpy(means.T)).numpy() ** 2
    scores = odds - _PRIOR_WEIGHT * converter.log_priors.numpy()[rows, None]
    scores -= _DISTANCE_WEIGHT * distances / len(means)
    scores[may_pause] = np.maximum(scores[may_pause], silence - 1)
    path = find_monotonic_path(scores)

    heard = np.bincount(path, minlength=len(classes))
    is_pause = among(_PAUSES, classes) | may_pause & (heard > np.ceil(plan.frames) + _PAUSE_FRAMES)
    order = _retimed(plan, heard, is_pause, plan.tokens == voice.token_of[" "])
    odds[may_pause] = np.maximum(odds[may_pause], silence)
    fit = ndimage.uniform_filter1d(
        odds[path, np.arange(frames)] - log_odds.max(axis=0), _FIT_FRAMES
    )
    return wanted[:, order], ~is_pause[order] & (fit > _WORST_FIT)


def _retimed(
    plan: Plan, heard: Indices, is_pause: NDArray[np.bool_], is_space: NDArray[np.bool_]
) -> Indices:
    """Words keep their times. Each token keeps a frame, or a consonant would lose its burst."""
    words = np.cumsum(is_pause | np.roll(is_pause, 1) | is_space)
    stretchy = np.ceil(plan.frames).clip(1) - 0.85
    spare = np.bincount(words, heard - 1) / np.bincount(words, stretchy).clip(1e-9)
    lengths = _OWN_TIMING * (1 + stretchy * spare[words]) + (1 - _OWN_TIMING) * heard
    return np.searchsorted(np.cumsum(lengths), np.arange(heard.sum()) + 0.5).clip(
        max=len(heard) - 1
    )
