"""The paper's Tiler (Algorithm 2), without the transforms of the speech.

The inverse STFT is linear, so adding tiles to a spectrogram is the same as adding their inverse
transform to the waveform. Frames overlap by half: each hop of output is the tail of one frame plus
the head of the next.
"""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import avg_pool1d, embedding

from voxveil.methods.enkidu.settings import FFT_SIZE, HOP, SMOOTHING_FRAMES


def smooth(patch: torch.Tensor) -> torch.Tensor:
    """The paper's FreqSmoother: a zero-padded moving mean along a (2, bins, frames) patch."""
    return avg_pool1d(patch, SMOOTHING_FRAMES, stride=1, padding=SMOOTHING_FRAMES // 2)


def tile_count(samples: int, frame_length: int, shift: int) -> int:
    """How many tiles reach into a clip. With a shift, the first began before it."""
    return int(_positions(samples, frame_length, shift)[-1]) // frame_length + 1


def _positions(samples: int, frame_length: int, shift: int) -> NDArray[np.int64]:
    frames = -(-samples // HOP) + 1
    return np.arange(frames) + -shift % frame_length


class Placing(NamedTuple):
    """For each frame of a clip: which of the patch's it gets, and whether its tile is kept."""

    columns: torch.Tensor
    kept: torch.Tensor


def place_tiles(
    samples: int, frame_length: int, shift: int = 0, mask: NDArray[np.bool_] | None = None
) -> Placing:
    """`shift` is in frames; `mask` says which tiles are kept."""
    tiles, columns = np.divmod(_positions(samples, frame_length, shift), frame_length)
    kept = np.ones(len(tiles), bool) if mask is None else mask[tiles]
    return Placing(torch.from_numpy(columns), torch.from_numpy(kept))


class Tiler:
    def __init__(self, patch: torch.Tensor, noise_level: float) -> None:
        """`patch` holds the UFP's real and imaginary parts, shaped (2, bins, frames)."""
        real, imaginary = noise_level * smooth(patch)
        # A real signal has no imaginary part at 0 Hz or at the top; FFT libraries differ on one.
        imaginary = torch.nn.functional.pad(imaginary[1:-1], (0, 0, 1, 1))
        window = torch.hann_window(FFT_SIZE, device=patch.device)
        overlap = window.square() + window.square().roll(HOP)
        self._frames = torch.fft.irfft(torch.complex(real, imaginary).T) * window / overlap

    def noise(self, samples: int, placing: Placing) -> torch.Tensor:
        """What is added to a clip, or to each of a batch."""
        frames = embedding(placing.columns, self._frames) * placing.kept[..., None]
        return (frames[..., :-1, HOP:] + frames[..., 1:, :HOP]).flatten(-2)[..., :samples]

    def period(self) -> torch.Tensor:
        """The waveform that, repeated, is the noise of deployment."""
        samples = len(self._frames) * HOP
        return self.noise(samples, place_tiles(samples, len(self._frames)))
