"""A network that learns to undo a method, from treated and clean pairs of other speakers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from voxveil.attacks.case import Case
from voxveil.audio import Waveform
from voxveil.audio.levels import speech_level
from voxveil.audio.spectra import BINS, istft, stft

_CHANNELS = 128
_CROP_FRAMES = 100
_CROPS_PER_STEP = 8
_PASSES = 8
_STEPS = (100, 2000)
_FLOOR = 0.02  # of the speech level; detail below it is not worth restoring


def purify(case: Case) -> list[Waveform]:
    return [purifier(clip) for purifier, clip in zip(case.purifiers, case.targets, strict=True)]


def _log_magnitude(clip: Waveform) -> torch.Tensor:
    return torch.from_numpy(np.log(np.abs(stft(clip)) / (speech_level(clip) + 1e-9) + _FLOOR))


class Purifier(nn.Module):
    """Gives a log gain for each bin and frame, from the frames nearby and the clip's average."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Conv1d(BINS, _CHANNELS, 3, padding="same")
        self.context = nn.Linear(BINS, _CHANNELS)
        self.blocks = nn.ModuleList(
            nn.Conv1d(_CHANNELS, _CHANNELS, 3, dilation=dilation, padding="same")
            for dilation in (1, 3, 9)
        )
        self.exit = nn.Conv1d(_CHANNELS, BINS, 1)
        self.own_bin = nn.Parameter(torch.zeros(2, BINS, 1))
        nn.init.zeros_(self.exit.weight)  # it starts by changing almost nothing

    def forward(self, frames: torch.Tensor, average: torch.Tensor) -> torch.Tensor:
        hidden = self.entry(frames / 2) + self.context(average / 2)[..., None]
        for block in self.blocks:
            hidden = hidden + block(nn.functional.gelu(hidden))
        direct = self.own_bin[0] * frames + self.own_bin[1] * average[..., None]
        return self.exit(nn.functional.gelu(hidden)) + direct

    @torch.no_grad()
    def restore(self, clip: Waveform) -> Waveform:
        frames = _log_magnitude(clip)[None]
        return istft(stft(clip) * self(frames, frames.mean(dim=2))[0].exp().numpy(), len(clip))


def train_purifier(released: Sequence[Waveform], clean: Sequence[Waveform]) -> Purifier:
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    inputs, averages, gains = [], [], []
    for treated, original in zip(released, clean, strict=True):
        before, after = _log_magnitude(treated), _log_magnitude(np.resize(original, len(treated)))
        inputs.append(before)
        averages.append(before.mean(dim=1, keepdim=True).expand_as(before))
        gains.append(after - before)
    frames, average, wanted = (torch.cat(parts, dim=1) for parts in (inputs, averages, gains))
    crop = min(_CROP_FRAMES, frames.shape[1])
    steps = int(np.clip(_PASSES * frames.shape[1] / (crop * _CROPS_PER_STEP), *_STEPS))

    purifier = Purifier()
    optimiser = torch.optim.AdamW(purifier.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        starts = generator.integers(frames.shape[1] - crop + 1, size=_CROPS_PER_STEP).tolist()
        heard, target = (
            torch.stack([t[:, s : s + crop] for s in starts]) for t in (frames, wanted)
        )
        loss = nn.functional.l1_loss(purifier(heard, average[:, starts].T), target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return purifier
