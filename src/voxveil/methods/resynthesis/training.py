"""Fitting a converter to its lessons."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from voxveil.methods.resynthesis.converter import Converter
from voxveil.methods.resynthesis.lessons import STEP_FEATURES
from voxveil.storage import write_atomically

_CROPS, _CROP_STEPS = 12, 20
_PASSES = 8
_LEAST_UPDATES = 20
_LEARNING_RATE = 2e-3
_SOUNDS_WEIGHT, _DEVIATIONS_WEIGHT = 0.15, 0.2


@dataclass(frozen=True)
class Fitting:
    """A Ray task. It stays on the CPU, where the same lessons always give the same bytes."""

    destination: Path
    lessons: tuple[Path, ...]

    def run(self) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(0)
        parts = [load_file(path) for path in self.lessons]
        data = {name: torch.cat([part[name] for part in parts], dim=-1) for name in parts[0]}
        write_atomically(self.destination, save(_fit(data).state_dict()))


def _fit(data: dict[str, Tensor]) -> Converter:
    classes, data["sounds"], counts = data["sounds"].unique(return_inverse=True, return_counts=True)
    converter = Converter(len(data["features"]), len(classes), len(data["means"]))
    converter.classes[:], converter.log_priors[:] = (
        classes,
        ((counts + 50) / counts.float().mean()).log(),
    )
    converter.feature_scale[:] = data["features"][:, ::10].float().std(dim=1, keepdim=True)
    means = data["means"][:, ::10].float()
    converter.latent_mean[:] = means.mean(dim=1, keepdim=True)
    converter.latent_scale.fill_(means.std(dim=1).mean())
    steps, generator = data["features"].shape[1] // STEP_FEATURES, np.random.default_rng(0)

    def draw() -> dict[str, Tensor]:
        starts = generator.integers(steps - _CROP_STEPS, size=_CROPS).tolist()
        return {
            name: torch.stack(
                [
                    frames.unflatten(-1, (steps, -1))[..., s : s + _CROP_STEPS, :].flatten(-2)
                    for s in starts
                ]
            ).to(torch.float32 if frames.is_floating_point() else torch.int64)
            for name, frames in data.items()
        }

    updates = max(_LEAST_UPDATES, _PASSES * steps // (_CROPS * _CROP_STEPS))
    optimiser = torch.optim.AdamW(converter.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, updates, pct_start=0.1
    )
    for _ in range(updates):
        batch = draw()
        frames = converter(batch["features"], batch["tune"])
        loss = (
            mse_loss(
                frames.means, (batch["means"] - converter.latent_mean) / converter.latent_scale
            )
            + _DEVIATIONS_WEIGHT * mse_loss(frames.log_deviations, batch["log_deviations"])
            + _SOUNDS_WEIGHT * cross_entropy(frames.sounds, batch["sounds"])
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return converter
