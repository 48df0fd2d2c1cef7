"""Not attacks: the originals with white noise, which a method must beat to be worth its cost."""

import numpy as np
import torch

from voxveil.attacks.case import Case
from voxveil.audio import Waveform
from voxveil.audio.intelligibility import estimate_stoi
from voxveil.audio.levels import speech_level

_DECIBELS = (-70.0, 10.0)
_HALVINGS = 9


def add_equal_noise(case: Case) -> list[Waveform]:
    """As strong as what the method changed."""
    generator = np.random.default_rng(0)
    noisy = []
    for clean, released in zip(case.originals, case.targets, strict=True):
        change = np.resize(released, len(clean)) - clean
        noisy.append(clean + change.std() * generator.standard_normal(len(clean), np.float32))
    return noisy


def add_matched_noise(case: Case) -> list[Waveform]:
    """Costing each clip as much STOI as the method did."""
    generator = np.random.default_rng(1)
    return [
        _matched(clean, np.resize(released, len(clean)), generator)
        for clean, released in zip(case.originals, case.targets, strict=True)
    ]


def _matched(clean: Waveform, released: Waveform, generator: np.random.Generator) -> Waveform:
    def stoi(clip: Waveform) -> float:
        return float(estimate_stoi(torch.from_numpy(clean), torch.from_numpy(clip)))

    noise = speech_level(clean) * generator.standard_normal(len(clean), np.float32)
    wanted, (quiet, loud) = stoi(released), _DECIBELS
    for _ in range(_HALVINGS):
        middle = (quiet + loud) / 2
        noisy = clean + 10 ** (middle / 20) * noise
        quiet, loud = (middle, loud) if stoi(noisy) > wanted else (quiet, middle)
    return noisy
