"""The attacks that training must hold against, with gradients. The audit has its own."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv1d, gelu

from voxveil.methods.adaptive.shaper import Shaper, analyse, bands_of, powers_of
from voxveil.methods.adaptive.shaping import BANDS, REACH, TAPS
from voxveil.methods.base import Turn

_HIDDEN = 96
_CROPS_PER_LESSON = 3
_PURIFIED_SHARE, _NARROWED_SHARE, _NOISY_SHARE = 0.35, 0.1, 0.2
_EQUALISER_ERROR = 0.3
_NOISE_DECIBELS = (-50, -25)


class _Purifier(NamedTuple):
    entry: Tensor
    exit: Tensor

    def correction(self, bands: Tensor) -> Tensor:
        centred = (bands - bands.mean(dim=1, keepdim=True)).mT / 2
        hidden = conv1d(centred, self.entry, padding=TAPS // 2 * 3, dilation=3)
        return gelu(hidden).mT @ self.exit


class Attack(NamedTuple):
    """Each crop is purified, cut to telephone band or re-equalised, and some get noise."""

    purifier: _Purifier
    draws: Tensor
    tilts: Tensor
    noise: Tensor

    def __call__(self, shaper: Shaper, spectra: Tensor, gains: Tensor) -> Tensor:
        treated = bands_of(powers_of(spectra[:, REACH:-REACH]) * (2 * gains).exp())
        tilts = _EQUALISER_ERROR * self.tilts @ shaper.fixed["coarse"]
        change = torch.where(self.draws < _PURIFIED_SHARE, self.purifier.correction(treated), tilts)
        cut = (self.draws > 1 - _NARROWED_SHARE) & (shaper.fixed["bin_hertz"] > 4000)
        extra = change @ shaper.fixed["spread"] - 6 * cut
        return shaper.synthesise(spectra, gains + extra) + self.noise


class Adversary:
    """Its purifier learns as training goes, from strangers under networks with other secrets."""

    def __init__(self, shaper: Shaper, strangers: Tensor, generator: np.random.Generator) -> None:
        self._shaper, self._generator = shaper, generator
        self._powers = powers_of(analyse(strangers)).unbind()
        start = (
            self._random(_HIDDEN, BANDS, TAPS) / (BANDS * TAPS) ** 0.5,
            torch.zeros(_HIDDEN, BANDS),
        )
        self._purifier = _Purifier(*(part.to(strangers.device).requires_grad_() for part in start))
        self._optimiser = torch.optim.Adam(self._purifier, 3e-3)

    def learn(self) -> Generator[Turn, Any, None]:
        chosen = self._generator.integers(len(self._powers), size=_CROPS_PER_LESSON)
        powers = torch.stack([self._powers[crop] for crop in chosen])
        signs = self._random(len(self._shaper.exit), 1).sign()
        shaper = Shaper(*map(Tensor.detach, self._shaper))
        self._optimiser.zero_grad()
        yield Turn(_purifiers_error, (self._purifier, shaper, signs, powers))
        self._optimiser.step()

    def draw_attack(self, crops: int, samples: int) -> Attack:
        draws, tilts = self._generator.random((crops, 1, 1)), self._random(crops, 1, BANDS)
        # Seldom: in a very clean recording, faint noise alone would hide the speaker from training.
        noisy = self._generator.random((crops, 1)) < _NOISY_SHARE
        levels = noisy * 10 ** (self._generator.uniform(*_NOISE_DECIBELS, noisy.shape) / 20)
        noise = torch.from_numpy(levels).float() * self._random(crops, samples)
        purifier = _Purifier(*map(Tensor.detach, self._purifier))
        return Attack(purifier, torch.from_numpy(draws), tilts, noise)

    def _random(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.standard_normal(shape, np.float32))


def _purifiers_error(lesson: tuple[_Purifier, Shaper, Tensor, Tensor]) -> tuple[Tensor]:
    purifier, shaper, signs, powers = lesson
    parts, inner = shaper.parts(), powers[:, REACH:-REACH]
    parts["exit"] = parts["exit"] * signs
    treated = bands_of(inner * (2 * shaper.gains(powers, parts)).exp())
    return ((purifier.correction(treated) - (bands_of(inner) - treated)).abs().mean(),)
