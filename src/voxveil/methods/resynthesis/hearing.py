"""All that the converter is told of a clip: Whisper's view of its sounds, and its tune."""

from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import layer_norm

from voxveil.audio import Waveform
from voxveil.audio.pauses import WHISPER_SECONDS, cut_at_pauses
from voxveil.audio.pitch import track_pitch
from voxveil.models.eight_bits import to_eight_bits
from voxveil.models.model import best_device
from voxveil.models.whisper_weights import EarlyEncoder

FEATURE_SAMPLES = 320
_DEPTHS = (8 / 12, 10 / 12, 1)  # early blocks know the speaker too well
_LEAST_SPREAD = 0.05  # octaves
_MOST_DEVIATIONS = 3


class Listener:
    def __init__(self, encoder: Path) -> None:
        self._encoder = EarlyEncoder(encoder).eval().requires_grad_(False).to(best_device())
        to_eight_bits(self._encoder)

    def features(self, samples: Waveform) -> torch.Tensor:
        """Shaped (channels, frames), less their mean, which is the voice's and the room's."""
        pieces = [self._encode(piece) for piece in cut_at_pauses(samples, WHISPER_SECONDS)]
        frames = torch.cat(pieces)
        return (frames - frames.mean(dim=0)).T

    def _encode(self, piece: Waveform) -> torch.Tensor:
        blocks = self._encoder.each_block(torch.from_numpy(piece)[None].to(best_device()))
        chosen = [blocks[round(depth * len(blocks)) - 1][0] for depth in _DEPTHS]
        return torch.cat([layer_norm(block, block.shape[1:]) for block in chosen], dim=1).cpu()


def tune(samples: Waveform, frames: int) -> torch.Tensor:
    """Pitch and voicing, shaped (2, frames). The voice's own height and range are taken out."""
    pitch = track_pitch(samples)
    voiced = np.flatnonzero(pitch)
    if not len(voiced):
        return torch.zeros(2, frames)
    octaves = np.log2(pitch[voiced])
    octaves -= np.median(octaves)
    contour = octaves / (1.48 * np.median(np.abs(octaves)) + _LEAST_SPREAD)
    times = np.linspace(0, len(pitch) - 1, frames)
    rows = (
        np.interp(times, voiced, contour.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)),
        np.interp(times, np.arange(len(pitch)), pitch > 0),
    )
    return torch.from_numpy(np.stack(rows)).float()
