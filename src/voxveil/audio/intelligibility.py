"""STOI (Taal et al., 2011) with a gradient, at 16 kHz. Reported figures come from pystoi."""

import torch
from torch.nn.functional import cosine_similarity

from voxveil.audio import SAMPLE_RATE

_FFT_SIZE, _FRAME = 820, 410  # the standard's 512 and 256 at 10 kHz
_SEGMENT_FRAMES = 30
_SILENCE = 1e-4  # 40 dB below the loudest frame
_MOST_GAIN = 1 + 10 ** (15 / 20)

_EDGES = (150 * 2 ** (torch.arange(-1, 31, 2) / 6) * _FFT_SIZE / SAMPLE_RATE).round()
_BINS = torch.arange(_FFT_SIZE // 2 + 1)[:, None]
_THIRD_OCTAVES = ((_EDGES[:-1] <= _BINS) & (_EDGES[1:] > _BINS)).float()


def _powers(clip: torch.Tensor) -> torch.Tensor:
    window = torch.hann_window(_FRAME, device=clip.device)
    spectra = torch.stft(clip, _FFT_SIZE, _FRAME // 2, _FRAME, window, return_complex=True)
    return (spectra.real**2 + spectra.imag**2).mT


def estimate_stoi(clean: torch.Tensor, treated: torch.Tensor) -> torch.Tensor:
    """Of a clip, or of each of a batch. Silent frames go to the end, where they do not count."""
    before, after = _powers(clean), _powers(treated)
    loudness = before.sum(dim=-1, keepdim=True)
    silent = loudness < _SILENCE * loudness.amax(dim=-2, keepdim=True)
    order, spoken = silent.byte().argsort(dim=-2, stable=True), (~silent).sum(dim=-2, keepdim=True)
    places = torch.arange(before.shape[-2], device=clean.device)
    within = places[:_SEGMENT_FRAMES] < spoken[..., None]  # a segment is no longer than the speech
    octaves = _THIRD_OCTAVES.to(clean.device, non_blocking=True)
    before, after = (
        (powers @ octaves + 1e-12).sqrt().take_along_dim(order, -2).unfold(-2, within.shape[-1], 1)
        * within
        for powers in (before, after)
    )
    scale = before.norm(dim=-1, keepdim=True) / after.norm(dim=-1, keepdim=True)
    after = torch.minimum(after * scale, before * _MOST_GAIN)
    before, after = (
        (bands - bands.sum(dim=-1, keepdim=True) / within.sum(dim=-1, keepdim=True)) * within
        for bands in (before, after)
    )
    scores = cosine_similarity(before, after, dim=-1).mean(dim=-1)
    counted = places[: scores.shape[-1]] <= (spoken[..., 0] - _SEGMENT_FRAMES).clamp(min=0)
    return (scores * counted).sum(dim=-1) / counted.sum(dim=-1)
