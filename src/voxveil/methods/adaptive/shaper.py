"""A speaker's trainable numbers, drawn from the key, and the tensors that they come to."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from voxveil.audio import SAMPLE_RATE
from voxveil.methods.adaptive.shaping import (
    BAND_HERTZ,
    BANDS,
    BIN_HERTZ,
    BINS,
    FFT_SIZE,
    FIXED,
    HOP,
    REACH,
    TAPS,
    blur,
    log_bands,
    log_gains,
    mel,
)
from voxveil.methods.base import Tensors
from voxveil.methods.together import by_rows

_HIDDEN = 48
_MOST_WARP = 0.2
_WIPED_ABOVE_HERTZ = 4500  # where STOI stops, and little but the speaker's anatomy is left
_DISPERSION_SAMPLES = 0.0025 * SAMPLE_RATE
_DISPERSION_KNOTS = 24


def _stretched(knots: Tensor, size: int) -> Tensor:
    """Linear interpolation as a product, whose gradient is repeatable on a GPU too."""
    places = torch.linspace(0, len(knots) - 1, size, device=knots.device)
    nearness = 1 - (torch.arange(len(knots), device=knots.device)[:, None] - places).abs()
    return knots @ nearness.clamp(min=0)


@functools.cache
def fixed_on(device: torch.device) -> dict[str, Tensor]:
    """The constants of training, which all speakers share."""
    wiped = 1 / (1 + np.exp((_WIPED_ABOVE_HERTZ - BAND_HERTZ) / 300))
    constants = FIXED | {
        "window": np.hanning(FFT_SIZE + 1)[:-1],
        "band_hertz": BAND_HERTZ,
        "bin_hertz": BIN_HERTZ,
        "smoothing": blur(0.02, 40),
        "wiping": np.eye(BANDS) * (1 - wiped) + FIXED["coarse"] * wiped,
    }
    return {name: torch.tensor(values).float().to(device) for name, values in constants.items()}


def powers_of(spectra: Tensor) -> Tensor:
    return spectra.real**2 + spectra.imag**2


def bands_of(powers: Tensor) -> Tensor:
    return log_bands(powers, torch, fixed_on(powers.device))


def analyse(speech: Tensor) -> Tensor:
    window = fixed_on(speech.device)["window"]
    return torch.stft(speech, FFT_SIZE, HOP, None, window, True, "constant", return_complex=True).mT


def _speech_of(spectra: Tensor) -> Tensor:
    return torch.istft(spectra.mT, FFT_SIZE, HOP, window=fixed_on(spectra.device)["window"])


def _equaliser(powers: Tensor, gains: Tensor) -> Tensor:
    before, after = (p.reshape(-1, BINS).mean(dim=0) for p in (powers, powers * (2 * gains).exp()))
    return bands_of(before) - bands_of(after)


class Shaper(NamedTuple):
    """It works on speech at level 1. Factors on its parameters set how fast each one learns."""

    centre: Tensor
    emphasis: Tensor
    entry: Tensor
    bias: Tensor
    offset: Tensor
    exit: Tensor
    warp: Tensor
    contrast: Tensor
    expansion: Tensor
    phase: Tensor

    @property
    def fixed(self) -> dict[str, Tensor]:
        return fixed_on(self.centre.device)

    def parameters(self) -> list[Tensor]:
        return [tensor for tensor in self if tensor.requires_grad]

    def parts(self) -> dict[str, Tensor]:
        hertz = self.fixed["band_hertz"]
        sources = mel(hertz / (_MOST_WARP * _stretched(10 * self.warp, BANDS).tanh()).exp(), torch)
        each = torch.arange(BANDS, device=sources.device)
        warping = (1 - (each[:, None] - sources.clamp(0, BANDS - 1)).abs()).clamp(min=0)
        return {
            "centre": self.centre,
            "emphasis": self.emphasis,
            "entry": self.entry,
            "bias": self.bias,
            "exit": self.exit @ self.fixed["smoothing"],
            "offset": 3 * self.offset,
            "reshaping": self.fixed["wiping"] @ warping - (each[:, None] == each).float(),
            "expansion": _stretched(3 * self.expansion, BANDS),
            "contrast": 0.9 * _stretched(4.5 * self.contrast, BINS).tanh(),
            "steady": torch.zeros_like(hertz),
            "phase": self.phase,
        }

    def gains(self, powers: Tensor, parts: Mapping[str, Tensor] | None = None) -> Tensor:
        """Log gains after an attacker's equaliser, less REACH frames at each end."""
        gains = log_gains(powers, self.fixed | dict(parts or self.parts()), torch)
        return gains + _equaliser(powers[..., REACH:-REACH, :], gains) @ self.fixed["spread"]

    @torch.no_grad()
    def tensors(self, clips: Sequence[Tensor]) -> Tensors:
        """The equaliser is built in, so an attacker finds nothing left for theirs to restore."""
        parts, powers = self.parts(), powers_of(analyse(torch.cat(list(clips))))
        gains = log_gains(powers, self.fixed | parts, torch)
        parts["steady"] = _equaliser(powers[REACH:-REACH], gains)
        return {name: part.detach().cpu().numpy().copy() for name, part in parts.items()}

    def synthesise(self, spectra: Tensor, gains: Tensor) -> Tensor:
        shaped = spectra[..., REACH:-REACH, :] * (1j * self.phase).exp() * gains.exp()
        return by_rows(_speech_of, shaped)


def draw_shaper(clips: Sequence[Tensor], generator: np.random.Generator) -> Shaper:
    def tensor(values: object) -> Tensor:
        return torch.tensor(np.asarray(values, np.float32), device=clips[0].device)

    def drawn(mean: float, deviation: float, *shape: int) -> Tensor:
        return tensor(generator.normal(mean, deviation, shape)).requires_grad_()

    bands = torch.cat([bands_of(powers_of(analyse(clip))) for clip in clips])
    return Shaper(
        centre=bands.mean(dim=0),
        # The shape of a frame counts for more than its loudness.
        emphasis=tensor(2 * np.eye(BANDS) - 1.3 / BANDS) / (bands.std(dim=0).mean() + 0.1),
        entry=drawn(0, (TAPS * BANDS) ** -0.5, TAPS, BANDS, _HIDDEN),
        bias=drawn(0, 0.3, _HIDDEN),
        offset=drawn(0, 0, BANDS),
        exit=drawn(0, 0.1 * _HIDDEN**-0.5, _HIDDEN, BANDS),
        warp=drawn(0.02 * generator.choice([-1, 1]), 0.015, 6),
        contrast=drawn(0.11, 0.02, 8),
        expansion=drawn(0.07, 0.015, 8),
        phase=tensor(_dispersion(generator)),
    )


def _dispersion(generator: np.random.Generator) -> object:
    delays = np.interp(
        np.linspace(0, 1, BINS) ** 0.5,
        np.linspace(0, 1, _DISPERSION_KNOTS),
        generator.normal(0, _DISPERSION_SAMPLES, _DISPERSION_KNOTS),
    )
    return np.cumsum(delays) * np.pi / (BINS - 1)
