"""The plain recipe for an adaptive UFP: the baseline of its training's speed.

A network of one dilated convolution sets 64 gains, and six knots warp the envelope. Each step takes
three crops of 2.5 s past every surrogate, 70% of them through an attacker's equaliser first.
"""

import numpy as np
import torch
from torch import nn
from torch.nn.functional import avg_pool1d, cosine_similarity, interpolate, normalize

from voxveil.audio.intelligibility import estimate_stoi
from voxveil.methods.adaptive.shaping import BANDS, FFT_SIZE, FIXED, HOP

WINDOW, CROP_SAMPLES, LEVEL = torch.hann_window(FFT_SIZE), 40_000, 0.05
POOL, SPREAD = (torch.from_numpy(FIXED[name]).T for name in ("pool", "spread"))


def stft(speech):
    return torch.stft(speech, FFT_SIZE, HOP, window=WINDOW, return_complex=True)


def istft(spectra, like):
    speech = torch.istft(spectra, FFT_SIZE, HOP, window=WINDOW, length=like.shape[-1])
    return speech * like.std(dim=-1, keepdim=True) / speech.std(dim=-1, keepdim=True)


def log_bands(spectra):
    return (POOL @ (spectra.real**2 + spectra.imag**2) + 1e-4).log() / 2


def equalised(treated, clean):
    """With the long-term spectrum of the clean speech."""
    spectra = stft(treated)
    before, after = (
        (s.abs() ** 2).mean(dim=-1, keepdim=True) + 1e-6 for s in (stft(clean), spectra)
    )
    return istft(spectra * (before / after).sqrt(), treated)


class Prototype(nn.Module):
    def __init__(self):
        super().__init__()
        hidden = nn.Conv1d(BANDS, 48, 5, padding="same", dilation=2)
        self.network = nn.Sequential(hidden, nn.GELU(), nn.Conv1d(48, BANDS, 1))
        self.knots = nn.Parameter(0.1 * torch.randn(1, 1, 6))

    def forward(self, speech):
        """The treated speech, and its log gains."""
        spectra = stft(speech)
        bands, each = log_bands(spectra), torch.arange(BANDS)
        envelope = avg_pool1d(bands.mT, 5, 1, 2, count_include_pad=False).mT
        stretch = 1 + 0.2 * interpolate(self.knots, BANDS, mode="linear")[0, 0].tanh()
        warp = (1 - ((each * stretch).clamp(max=BANDS - 1)[:, None] - each).abs()).clamp(min=0)
        heard = (bands - bands.mean(dim=(1, 2), keepdim=True)) / 2
        gains = avg_pool1d(2 * self.network(heard).tanh() + warp @ envelope - envelope, 5, 1, 2)
        return istft(spectra * (SPREAD @ gains).exp(), speech), gains


def training_steps(material, clips, random):
    """Yields the network after each step. `clips` are at level 1."""
    torch.manual_seed(0)
    network, ring, weight = Prototype(), np.concatenate(clips), 4.0
    optimiser, verifiers = torch.optim.Adam(network.parameters(), 0.008), []
    for verifier in material.surrogates.values():
        middle = torch.stack([verifier.embed(own[0]) for own in material.strangers]).mean(dim=0)
        voice = torch.stack([verifier.embed(LEVEL * clip) for clip in clips]).mean(dim=0)
        verifiers.append((verifier, middle, normalize(voice - middle, dim=0)))
    while True:
        starts = random.integers(len(ring) - CROP_SAMPLES, size=(3, 1))
        clean = torch.from_numpy(ring[starts + np.arange(CROP_SAMPLES)])
        treated, gains = network(clean)
        is_attacked = torch.from_numpy(random.random((3, 1)) < 0.7)
        heard = LEVEL * torch.where(is_attacked, equalised(treated, clean), treated)
        identity = sum(
            (normalize(verifier(heard) - middle) @ voice).clamp(min=-0.1).mean()
            for verifier, middle, voice in verifiers
        )
        words = 1 - cosine_similarity(material.guide(clean), material.guide(treated), dim=2).mean()
        stoi = estimate_stoi(clean, treated).mean()
        weight *= float(np.exp(np.clip(12 * (0.955 - stoi.item()), -0.15, 0.15)))
        optimiser.zero_grad()
        (identity + 3.5 * words + 0.2 * gains.square().mean() - weight * stoi).backward()
        optimiser.step()
        yield network
