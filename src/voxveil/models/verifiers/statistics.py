"""Verifiers made of a speech encoder: the mean and deviation of one early layer.

These embeddings share a large common part. The audit centres and whitens them before it scores.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn.functional import conv2d, gelu, layer_norm, normalize
from torchaudio.models import wav2vec2_base

from voxveil.models.verifiers.base import Verifier
from voxveil.models.whisper_weights import EarlyEncoder


def _statistics(frames: torch.Tensor) -> torch.Tensor:
    return normalize(torch.cat([frames.mean(dim=1), frames.std(dim=1)], dim=1))


class WhisperStatistics(Verifier):
    def load_weights(self, path: Path) -> None:
        self.encoder = EarlyEncoder(path, blocks=1)

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        return _statistics(self.encoder(waveforms))


class Wav2Vec2Statistics(Verifier):
    _LAYERS = 2

    def load_weights(self, path: Path) -> None:
        with torch.device("meta"):
            self.network = wav2vec2_base()
        del self.network.encoder.transformer.layers[self._LAYERS :]
        stored = load_file(path)
        weights = {}
        for name in self.network.state_dict():
            theirs = (
                name.replace("encoder.feature_projection", "feature_projection")
                .replace("encoder.transformer", "encoder")
                .replace("parametrizations.weight.original0", "weight_g")
                .replace("parametrizations.weight.original1", "weight_v")
            )
            weights[name] = stored[f"wav2vec2.{theirs}"].clone()
        self.network.load_state_dict(weights, assign=True)

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        features = self._convolve(layer_norm(waveforms, waveforms.shape[1:], eps=1e-7))
        return _statistics(self.network.encoder.extract_features(features)[-1])

    def _convolve(self, waveforms: torch.Tensor) -> torch.Tensor:
        """The network's own convolutions with the channels last, which a CPU does much faster."""
        first, *rest = self.network.feature_extractor.conv_layers
        kernels, norm = first.conv.weight[:, 0], first.layer_norm
        windows = waveforms.unfold(1, first.kernel_size, first.stride)
        # This layer is linear, so each channel's variance follows from that of the windows.
        windows = windows - windows.mean(dim=1, keepdim=True)
        covariance = windows.double().mT @ windows.double() / windows.shape[1]
        variances = ((kernels.double() @ covariance) * kernels).sum(dim=2).float()
        scaled = kernels * (norm.weight / (variances + norm.eps).sqrt())[..., None]
        maps = gelu(torch.baddbmm(norm.bias, windows, scaled.mT)).mT[:, :, None]
        for layer in rest:
            maps = gelu(conv2d(maps, layer.conv.weight[:, :, None], stride=(1, layer.stride)))
        return maps[:, :, 0].mT
