"""GE2E (Wan et al., 2018) with the weights of Resemblyzer, whose silence trimming is left out."""

from pathlib import Path
from typing import Self

import torch
from torch import nn
from torch.nn.functional import normalize
from torchaudio.transforms import MelSpectrogram

from voxveil.audio import SAMPLE_RATE
from voxveil.models.verifiers.base import Verifier, read_weights

_MIN_RMS = 10 ** (-30 / 20)
_WINDOW_FRAMES = 160
_WINDOW_STEP = 77


class GE2E(Verifier):
    def __init__(self) -> None:
        super().__init__()
        self.mel = MelSpectrogram(
            SAMPLE_RATE,
            n_fft=400,
            hop_length=160,
            n_mels=40,
            pad_mode="constant",
            norm="slaney",
            mel_scale="slaney",
        )
        self.lstm = nn.LSTM(40, 256, num_layers=3, batch_first=True)
        self.linear = nn.Linear(256, 256)

    def load_weights(self, path: Path) -> None:
        weights = read_weights(path)["model_state"]
        for layer in ("lstm", "linear"):
            module = self.get_submodule(layer)
            module.load_state_dict({key: weights[f"{layer}.{key}"] for key in module.state_dict()})

    def eval(self) -> Self:
        super().eval()
        self.lstm.train()  # cuDNN gives no gradient in eval mode; there is no dropout to wake
        return self

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        rms = (waveforms.square().mean(dim=1, keepdim=True) + 1e-12).sqrt()
        mels = self.mel(waveforms * (_MIN_RMS / rms).clamp(min=1))
        windows = mels.unfold(2, min(_WINDOW_FRAMES, mels.shape[2]), _WINDOW_STEP)
        _, (hidden, _) = self.lstm(windows.permute(0, 2, 3, 1).flatten(0, 1))
        partials = normalize(self.linear(hidden[-1]).relu())
        return normalize(partials.unflatten(0, (len(waveforms), -1)).mean(dim=1))
