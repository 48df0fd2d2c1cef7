"""SpeechBrain's VoxCeleb verifiers, sized as its recipes size them.

The networks are built here because the hub's hyperparams.yaml is a program, which is never run.
"""

import sys
from pathlib import Path

import torch
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.lobes.models.ResNet import ResNet
from speechbrain.lobes.models.Xvector import Xvector
from speechbrain.utils.importutils import DeprecatedModuleRedirect
from torch.nn.functional import normalize

from voxveil.models.verifiers.base import Verifier, read_weights

# SpeechBrain plants stand-ins for its old module names. They raise ImportError at any program
# that looks through sys.modules, as debuggers, test runners and picklers do.
for _name, _module in list(sys.modules.items()):
    if type(_module) is DeprecatedModuleRedirect:
        del sys.modules[_name]


class _SpeechBrainVerifier(Verifier):
    def __init__(self, mels: int, network: torch.nn.Module) -> None:
        super().__init__()
        self.filter_banks = Fbank(n_mels=mels)
        self.network = network

    def load_weights(self, path: Path) -> None:
        self.network.load_state_dict(read_weights(path))

    def forward(self, waveforms: torch.Tensor) -> torch.Tensor:
        features = self.filter_banks(waveforms)
        return normalize(self.network(features - features.mean(dim=1, keepdim=True)).flatten(1))


class Ecapa(_SpeechBrainVerifier):
    def __init__(self) -> None:
        super().__init__(80, ECAPA_TDNN(80, channels=[1024] * 4 + [3072], lin_neurons=192))


class XVector(_SpeechBrainVerifier):
    def __init__(self) -> None:
        super().__init__(24, Xvector(in_channels=24, lin_neurons=512))


class SpeakerResNet(_SpeechBrainVerifier):
    def __init__(self) -> None:
        super().__init__(80, ResNet(80, channels=[128, 128, 256, 256], lin_neurons=256))
