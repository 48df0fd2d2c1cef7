"""ERes2Net (Chen et al., 2023). Layers bear the names that 3D-Speaker's checkpoints give them."""

from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import normalize

from voxveil.models.verifiers.base import KALDI_MELS, Verifier, kaldi_filter_banks, read_weights

_CEILING = 20


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class _Fusion(nn.Module):
    """Mixes two maps, with a learned preference at each point."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = channels // 4
        self.local_att = nn.Sequential(
            nn.Conv2d(2 * channels, narrow, 1),
            nn.BatchNorm2d(narrow),
            nn.SiLU(),
            nn.Conv2d(narrow, channels, 1),
            nn.BatchNorm2d(channels),
        )

    def forward(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        preference = self.local_att(torch.cat([first, second], dim=1)).tanh()
        return first + second + preference * (first - second)


class _Block(nn.Module):
    """Two halves of the channels in turn, the second hearing the first."""

    def __init__(self, inputs: int, width: int, stride: int, fused: bool) -> None:
        super().__init__()
        half = width // 2
        self.conv1, self.bn1 = _conv(inputs, width, 1, stride), nn.BatchNorm2d(width)
        self.convs = nn.ModuleList(_conv(half, half, 3) for _ in range(2))
        self.bns = nn.ModuleList(nn.BatchNorm2d(half) for _ in range(2))
        self.fuse_models = nn.ModuleList([_Fusion(half)] if fused else [])
        self.conv3, self.bn3 = _conv(width, 2 * width, 1), nn.BatchNorm2d(2 * width)
        projection = [_conv(inputs, 2 * width, 1, stride), nn.BatchNorm2d(2 * width)]
        self.shortcut = nn.Sequential(*(projection if stride > 1 or inputs != 2 * width else []))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        first, second = self.bn1(self.conv1(maps)).clamp(0, _CEILING).chunk(2, dim=1)
        first = self.bns[0](self.convs[0](first)).clamp(0, _CEILING)
        second = self.fuse_models[0](first, second) if self.fuse_models else first + second
        second = self.bns[1](self.convs[1](second)).clamp(0, _CEILING)
        merged = self.bn3(self.conv3(torch.cat([first, second], dim=1)))
        return (merged + self.shortcut(maps)).clamp(0, _CEILING)


def _stage(inputs: int, width: int, blocks: int, stride: int, fused: bool) -> nn.Sequential:
    rest = (_Block(2 * width, width, 1, fused) for _ in range(blocks - 1))
    return nn.Sequential(_Block(inputs, width, stride, fused), *rest)


class ERes2Net(Verifier):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(1, 32, 3), nn.BatchNorm2d(32)
        self.layer1 = _stage(32, 32, blocks=3, stride=1, fused=False)
        self.layer2 = _stage(64, 64, blocks=4, stride=2, fused=False)
        self.layer3 = _stage(128, 128, blocks=6, stride=2, fused=True)
        self.layer4 = _stage(256, 256, blocks=3, stride=2, fused=True)
        self.layer1_downsample, self.fuse_mode12 = _conv(64, 128, 3, 2), _Fusion(128)
        self.layer2_downsample, self.fuse_mode123 = _conv(128, 256, 3, 2), _Fusion(256)
        self.layer3_downsample, self.fuse_mode1234 = _conv(256, 512, 3, 2), _Fusion(512)
        self.seg_1 = nn.Linear(2 * 512 * KALDI_MELS // 8, 192)

    def load_weights(self, path: Path) -> None:
        self.load_state_dict(read_weights(path))

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        maps = fused = self.layer1(self.bn1(self.conv1(kaldi_filter_banks(waveforms))).relu())
        for stage, shrink, fuse in (
            (self.layer2, self.layer1_downsample, self.fuse_mode12),
            (self.layer3, self.layer2_downsample, self.fuse_mode123),
            (self.layer4, self.layer3_downsample, self.fuse_mode1234),
        ):
            maps = stage(maps)
            fused = fuse(maps, shrink(fused))
        frames = fused.flatten(1, 2)
        statistics = torch.cat([frames.mean(dim=2), (frames.var(dim=2) + 1e-8).sqrt()], dim=1)
        return normalize(self.seg_1(statistics))
