"""CAM++ (Wang et al., 2023). Layers bear the names that 3D-Speaker's checkpoints give them."""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import avg_pool1d, normalize

from voxveil.models.verifiers.base import KALDI_MELS, Verifier, kaldi_filter_banks, read_weights

_MAPS = 32
_GROWTH = 32
_BOTTLENECK = 128
_SEGMENT_FRAMES = 100
_BLOCKS = ((12, 1), (24, 2), (16, 2))  # layers, dilation


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _norm_relu(channels: int) -> nn.Sequential:
    return _chain(batchnorm=nn.BatchNorm1d(channels), relu=nn.ReLU())


def _map_conv(frequency_stride: int, size: int = 3, inputs: int = _MAPS) -> nn.Conv2d:
    return nn.Conv2d(inputs, _MAPS, size, (frequency_stride, 1), size // 2, bias=False)


class _Residual(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _map_conv(stride), nn.BatchNorm2d(_MAPS)
        self.conv2, self.bn2 = _map_conv(1), nn.BatchNorm2d(_MAPS)
        projection = [_map_conv(stride, size=1), nn.BatchNorm2d(_MAPS)] if stride > 1 else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        inner = self.bn1(self.conv1(maps)).relu()
        return (self.bn2(self.conv2(inner)) + self.shortcut(maps)).relu()


class _ContextMask(nn.Module):
    """A convolution, gated by what the whole clip and the surrounding segment hold."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.linear_local = nn.Conv1d(_BOTTLENECK, _GROWTH, 3, 1, dilation, dilation, bias=False)
        self.linear1 = nn.Conv1d(_BOTTLENECK, _BOTTLENECK // 2, 1)
        self.linear2 = nn.Conv1d(_BOTTLENECK // 2, _GROWTH, 1)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        segments = avg_pool1d(frames, _SEGMENT_FRAMES, ceil_mode=True)
        context = segments + frames.mean(dim=2, keepdim=True)
        gates = self.linear2(self.linear1(context).relu()).sigmoid()
        per_frame = gates.repeat_interleave(_SEGMENT_FRAMES, dim=2)[..., : frames.shape[2]]
        return self.linear_local(frames) * per_frame


class _DenseBlock(nn.ModuleDict):
    def __init__(self, channels: int, layers: int, dilation: int) -> None:
        super().__init__()
        for index in range(layers):
            width = channels + index * _GROWTH
            self[f"tdnnd{index + 1}"] = _chain(
                nonlinear1=_norm_relu(width),
                linear1=nn.Conv1d(width, _BOTTLENECK, 1, bias=False),
                nonlinear2=_norm_relu(_BOTTLENECK),
                cam_layer=_ContextMask(dilation),
            )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        for layer in self.values():
            frames = torch.cat([frames, layer(frames)], dim=1)
        return frames


class _MeanAndDeviation(nn.Module):
    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        # The floor keeps the gradient finite for a channel that never fires.
        deviation = frames.var(dim=2, keepdim=True).clamp(min=1e-12).sqrt()
        return torch.cat([frames.mean(dim=2, keepdim=True), deviation], dim=1)


class CamPlusPlus(Verifier):
    def __init__(self) -> None:
        super().__init__()
        self.head = _chain(
            conv1=_map_conv(1, inputs=1),
            bn1=nn.BatchNorm2d(_MAPS),
            relu1=nn.ReLU(),
            layer1=nn.Sequential(_Residual(2), _Residual(1)),
            layer2=nn.Sequential(_Residual(2), _Residual(1)),
            conv2=_map_conv(2),
            bn2=nn.BatchNorm2d(_MAPS),
            relu2=nn.ReLU(),
        )
        channels = 128
        entry = nn.Conv1d(_MAPS * KALDI_MELS // 8, channels, 5, stride=2, padding=2, bias=False)
        self.xvector = _chain(tdnn=_chain(linear=entry, nonlinear=_norm_relu(channels)))
        for number, (layers, dilation) in enumerate(_BLOCKS, start=1):
            self.xvector.add_module(f"block{number}", _DenseBlock(channels, layers, dilation))
            grown = channels + layers * _GROWTH
            channels = grown // 2
            halve = nn.Conv1d(grown, channels, 1, bias=False)
            self.xvector.add_module(
                f"transit{number}", _chain(nonlinear=_norm_relu(grown), linear=halve)
            )
        self.xvector.add_module("out_nonlinear", _norm_relu(channels))
        self.xvector.add_module("stats", _MeanAndDeviation())

    def load_weights(self, path: Path) -> None:
        weights = read_weights(path)
        # Published checkpoints differ in the size of the embedding.
        size, statistics, _ = weights["xvector.dense.linear.weight"].shape
        self.xvector.dense = _chain(
            linear=nn.Conv1d(statistics, size, 1, bias=False),
            nonlinear=_chain(batchnorm=nn.BatchNorm1d(size, affine=False)),
        )
        self.load_state_dict(weights)
        self.head.to(memory_format=torch.channels_last)  # faster on a CPU

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        maps = self.head(kaldi_filter_banks(waveforms))
        return normalize(self.xvector(maps.flatten(1, 2))[..., 0])
