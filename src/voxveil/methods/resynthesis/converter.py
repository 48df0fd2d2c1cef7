"""The network from Whisper's features and a tune to the public voice's latent frames."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import dropout, dropout1d, gelu, interpolate, layer_norm

_WIDTH = 192
_DETAIL = 32
_DETAIL_NOISE = 0.3
_WITHOUT_DETAIL = 0.4


class Frames(NamedTuple):
    """Each shaped (batch, channels, frames)."""

    means: Tensor  # standardised
    log_deviations: Tensor
    sounds: Tensor  # a logit for each class of sound


def sound_classes(tokens: NDArray[np.int64]) -> NDArray[np.int64]:
    """Two for each phoneme: itself, and the gap token after it."""
    return np.where(tokens > 0, 2 * tokens, 2 * np.roll(tokens, 1) + 1)


class _Block(nn.Module):
    def __init__(self, dilation: int, dropped: float = 0) -> None:
        super().__init__()
        self.norm, self.dropped = nn.LayerNorm(_WIDTH), dropped
        self.convolution = nn.Conv1d(_WIDTH, _WIDTH, 3, padding="same", dilation=dilation)

    def forward(self, frames: Tensor) -> Tensor:
        change = self.convolution(gelu(self.norm(frames.mT)).mT)
        return frames + dropout(change, self.dropped, self.training)


class Converter(nn.Module):
    """Between its halves lie only the odds of each phoneme and a narrow, noisy channel."""

    def __init__(self, features: int, classes: int, latents: int) -> None:
        super().__init__()
        self.feature_scale = nn.Buffer(torch.ones(features, 1))
        self.latent_mean = nn.Buffer(torch.zeros(latents, 1))
        self.latent_scale = nn.Buffer(torch.ones(()))
        self.classes = nn.Buffer(torch.zeros(classes, dtype=torch.int64))  # those that it has met
        self.log_priors = nn.Buffer(torch.zeros(classes))
        self.hear = nn.Sequential(
            nn.Conv1d(features, _WIDTH, 1), *(_Block(dilation, 0.1) for dilation in (1, 2, 1))
        )
        self.to_sounds, self.from_sounds = (
            nn.Conv1d(_WIDTH, classes, 1),
            nn.Conv1d(classes, _WIDTH, 1),
        )
        self.to_detail, self.from_detail = (
            nn.Conv1d(_WIDTH, _DETAIL, 1),
            nn.Conv1d(_DETAIL, _WIDTH, 1),
        )
        self.from_tune = nn.Conv1d(2, _WIDTH, 5, padding="same")
        self.speak = nn.Sequential(*map(_Block, (1, 2, 4, 1)), nn.Conv1d(_WIDTH, 2 * latents, 1))

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> "Converter":
        converter = cls(*(len(tensors[n]) for n in ("feature_scale", "classes", "latent_mean")))
        converter.load_state_dict(tensors)
        return converter.eval().requires_grad_(False)

    def forward(self, features: Tensor, tune: Tensor) -> Frames:
        """One clip's features may come with several tunes."""
        features = dropout1d(features / self.feature_scale, 0.2, self.training)
        if self.training:  # no steady offset may matter
            features = features + 0.2 * torch.randn_like(features[..., :1])
        heard = interpolate(self.hear(features), tune.shape[2], mode="linear")
        sounds, detail = self.to_sounds(heard), layer_norm(self.to_detail(heard).mT, [_DETAIL]).mT
        if self.training:
            kept = torch.rand_like(detail[:, :1, :1]) > _WITHOUT_DETAIL
            detail = (detail + _DETAIL_NOISE * torch.randn_like(detail)) * kept
        told = 4 * self.from_sounds(sounds.softmax(dim=1)) + self.from_detail(detail)
        means, log_deviations = self.speak(told + self.from_tune(tune)).chunk(2, dim=1)
        return Frames(means, log_deviations, sounds)
