"""What every speaker verifier offers."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torchaudio.compliance import kaldi

from voxveil.audio import SAMPLE_RATE, Waveform

KALDI_MELS = 80


class Verifier(torch.nn.Module, ABC):
    """Maps waveforms (batch, samples) of one length to unit embeddings, differentiably.

    There is no padded batch: padding changes an embedding.
    """

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def load_weights(self, path: Path) -> None: ...

    @torch.no_grad()
    def embed(self, clip: Waveform) -> torch.Tensor:
        """One whole clip's embedding. A clip under a second is repeated to fill one."""
        filled = np.resize(clip, max(len(clip), SAMPLE_RATE))
        return self(torch.from_numpy(filled)[None].to(self.device))[0]


def read_weights(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)


def kaldi_filter_banks(waveforms: torch.Tensor) -> torch.Tensor:
    """What 3D-Speaker's models hear, shaped (batch, 1, mels, frames)."""
    each = torch.vmap(kaldi.fbank)(waveforms[:, None], num_mel_bins=KALDI_MELS, subtract_mean=True)
    return each.mT[:, None]
