"""Applying a trained perturbation to a clip in memory, on one core."""

from functools import partial

import numpy as np
import torch

from benchmarks import speech
from benchmarks.timing import at_most, cpu_seconds, faster
from tests.literal_enkidu import literal_tiler
from voxveil.audio import SAMPLE_RATE
from voxveil.methods.adaptive.filtering import AdaptiveFilter
from voxveil.methods.adaptive.shaper import draw_shaper
from voxveil.methods.adaptive.shaping import FFT_SIZE, HOP
from voxveil.methods.enkidu.pattern import Pattern
from voxveil.methods.enkidu.settings import BINS
from voxveil.methods.enkidu.tiler import Tiler

WINDOW = torch.hann_window(FFT_SIZE)


def there_and_back(clip):
    spectra = torch.stft(clip, FFT_SIZE, HOP, window=WINDOW, return_complex=True)
    return torch.istft(spectra, FFT_SIZE, HOP, window=WINDOW)


def run(options):
    joined = np.concatenate(speech.decoded(speech.readers(options.corpora)[-1]))
    level, random = {"speech_level": np.ones(1)}, np.random.default_rng(0)
    sample = [torch.from_numpy(joined[: 10 * SAMPLE_RATE])]
    adaptive = AdaptiveFilter(draw_shaper(sample, random).tensors(sample) | level)
    patch = torch.from_numpy(random.standard_normal((2, BINS, 120), np.float32))
    pattern = Pattern({"period": Tiler(patch, 0.4).period().numpy()} | level)
    for seconds in (1, 5, 15, 60, 600):
        clip = np.resize(joined, seconds * SAMPLE_RATE)
        calls = (
            *(partial(adaptive.apply, clip), partial(there_and_back, torch.from_numpy(clip))),
            partial(pattern.apply, clip),
            partial(literal_tiler, torch.from_numpy(clip), patch, 0.4),
        )
        spent = [cpu_seconds(call, 3 + 300 // seconds) for call in calls]
        yield at_most(f"Adaptive, {seconds} s, against an STFT and its inverse", *spent[:2], 2)
        yield faster(f"Enkidu, {seconds} s, against a literal Algorithm 2", *spent[2:])
