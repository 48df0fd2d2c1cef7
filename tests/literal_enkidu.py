"""Enkidu's Algorithm 2, step by step: the oracle of the tests and the benchmark's baseline.

As in the paper's equation 10, the tiles reach every frame. The clip is padded to a whole hop,
without which the inverse transform divides its last samples by almost nothing.
"""

import torch


def literal_tiler(clip, patch, noise_level, shift=0, mask=None):
    bins, frame_length = patch.shape[1:]
    kernel = torch.full((1, 1, 5), 1 / 5)
    real, imaginary = (torch.conv1d(part[:, None], kernel, padding=2)[:, 0] for part in patch)
    delta = torch.complex(real, imaginary)

    size, hop = 2 * (bins - 1), bins - 1
    window = torch.hann_window(size)
    padded = torch.nn.functional.pad(clip, (0, -len(clip) % hop))
    spectrogram = torch.stft(padded, size, hop, window=window, return_complex=True)

    frames = spectrogram.shape[1]
    first = shift % frame_length - frame_length if shift % frame_length else 0
    for tile, start in enumerate(range(first, frames, frame_length)):
        if mask is None or mask[tile]:
            low, high = max(start, 0), min(start + frame_length, frames)
            spectrogram[:, low:high] += noise_level * delta[:, low - start : high - start]
    return torch.istft(spectrogram, size, hop, window=window)[: len(clip)]
