"""The paper's Algorithm 1. docs/papers.md lists where this departs from the printed text."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from voxveil.audio import Waveform
from voxveil.audio.levels import speech_level
from voxveil.methods.base import Material, Training, Turn
from voxveil.methods.enkidu.settings import BINS, REFERENCE_LEVEL, EnkiduSettings
from voxveil.methods.enkidu.tiler import Placing, Tiler, place_tiles, tile_count
from voxveil.methods.together import by_rows
from voxveil.models.verifiers.base import Verifier

LEARNING_RATE = 0.1
WEIGHT_DECAY = 0.2
CROPS_PER_STEP = 8
CROP_SAMPLES = 38_400  # 2.4 s

AUGMENTATION_NOISE = 0.01
JITTER_SAMPLES = CROP_SAMPLES // 10
GAIN_RANGE = (0.8, 1.2)


class Augmentation(NamedTuple):
    """Added noise, a jitter in time and a change of gain, for each crop."""

    hiss: Tensor
    jitters: Tensor
    gains: Tensor

    def __call__(self, crops: Tensor, scales: Tensor) -> Tensor:
        noisy, samples = crops + AUGMENTATION_NOISE * scales * self.hiss, crops.shape[1]
        places = (torch.arange(samples, device=crops.device) - self.jitters) % samples
        return self.gains * noisy.gather(1, places)


class _Step(NamedTuple):
    patch: Tensor
    clean: list[Tensor]  # each surrogate's embeddings of the whole clips
    scales: Tensor
    crops: Tensor
    placing: Placing
    augment: Augmentation


def train(material: Material, settings: EnkiduSettings, generator: np.random.Generator) -> Training:
    clips, surrogates = material.clips, list(material.surrogates.values())
    device = surrogates[0].device
    levels = np.array([speech_level(clip) for clip in clips], np.float32)
    scales = torch.from_numpy(levels / REFERENCE_LEVEL)[:, None]
    clean = [torch.stack(list(map(surrogate.embed, clips))).cpu() for surrogate in surrogates]

    start = generator.standard_normal((2, BINS, settings.frame_length), np.float32)
    patch = torch.tensor(start, device=device, requires_grad=True)
    optimiser = torch.optim.AdamW([patch], lr=LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for _ in range(settings.steps):
        chosen = generator.integers(len(clips), size=CROPS_PER_STEP).tolist()
        crops = torch.from_numpy(np.stack([_crop(clips[i], generator) for i in chosen]))
        step = _Step(
            patch,
            [embeddings[chosen] for embeddings in clean],
            scales[chosen],
            crops,
            shifted_and_masked(len(crops), settings, generator),
            draw_augmentation(len(crops), CROP_SAMPLES, generator),
        )
        optimiser.zero_grad()
        yield Turn(_loss, step, (settings.noise_level, settings.perception_weight, *surrogates))
        optimiser.step()

    trained = patch.detach().cpu()
    return {
        "real": trained[0].numpy(),
        "imaginary": trained[1].numpy(),
        "period": Tiler(trained, settings.noise_level).period().numpy(),
        "speech_level": levels.mean(keepdims=True),
    }


def _loss(
    step: _Step, noise_level: float, perception_weight: float, *surrogates: Verifier
) -> tuple[Tensor]:
    noise = Tiler(step.patch, noise_level).noise(CROP_SAMPLES, step.placing)
    heard = step.augment(step.crops + noise * step.scales, step.scales)
    protected = [by_rows(surrogate, heard) for surrogate in surrogates]
    features = torch.stack(list(map(feature_loss, protected, step.clean))).mean()
    return (features + perception_weight * perception_loss(noise),)


def feature_loss(protected: Tensor, clean: Tensor) -> Tensor:
    """Falls as the embeddings part. The paper prints it with the other sign."""
    return -(protected - clean).square().sum(dim=1).mean()


def perception_loss(noise: Tensor) -> Tensor:
    """Noise power over speech power. Both follow the clip's level, so that cancels."""
    return noise.square().mean() / REFERENCE_LEVEL**2


def shifted_and_masked(
    crops: int, settings: EnkiduSettings, generator: np.random.Generator
) -> Placing:
    placings = []
    for _ in range(crops):
        shift = int(generator.integers(settings.frame_length))
        mask = generator.random(tile_count(CROP_SAMPLES, settings.frame_length, shift))
        # The luckiest tile always stays: a crop with none teaches nothing.
        kept = mask >= min(settings.mask_ratio, mask.max())
        placings.append(place_tiles(CROP_SAMPLES, settings.frame_length, shift, kept))
    return Placing(*map(torch.stack, zip(*placings, strict=True)))


def draw_augmentation(crops: int, samples: int, generator: np.random.Generator) -> Augmentation:
    hiss = generator.standard_normal((crops, samples), np.float32)
    jitters = generator.integers(-JITTER_SAMPLES, JITTER_SAMPLES + 1, (crops, 1))
    gains = generator.uniform(*GAIN_RANGE, (crops, 1)).astype(np.float32)
    return Augmentation(*map(torch.from_numpy, (hiss, jitters, gains)))


def _crop(clip: Waveform, generator: np.random.Generator) -> Waveform:
    if len(clip) <= CROP_SAMPLES:
        return np.resize(clip, CROP_SAMPLES)
    start = generator.integers(len(clip) - CROP_SAMPLES + 1)
    return clip[start : start + CROP_SAMPLES]
