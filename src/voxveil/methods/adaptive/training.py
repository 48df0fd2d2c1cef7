"""Training one speaker's network, round after round, until speech that it never saw is safe."""

import math
from collections.abc import Generator, Sequence

import numpy as np
import torch
from torch import Tensor

from voxveil.audio import Waveform
from voxveil.audio.levels import middle, speech_level
from voxveil.errors import ShortfallError
from voxveil.methods.adaptive import crops, objective
from voxveil.methods.adaptive.adversary import Adversary
from voxveil.methods.adaptive.filtering import AdaptiveFilter
from voxveil.methods.adaptive.likeness import Likeness
from voxveil.methods.adaptive.settings import AdaptiveSettings
from voxveil.methods.adaptive.shaper import draw_shaper
from voxveil.methods.base import Material, Tensors, Training, Turn
from voxveil.models.model import ARCHITECTURES

# At strength 1. The goal is in deviations of strangers' likeness, and 1% of strangers exceed it.
GOAL = 2.3

EFFORTS = (1, 1.25, 1.6, 2.1)  # on the strength, in each round
LEARNING_RATE = 0.01
_CROPS_PER_STEP, _OWN_CROPS = 3, 10
_WHEN_SEEN = 0.7  # of the steps
_CHECKED_SECONDS = 5
_MARGIN = 0.6  # a first round that only just meets the goal leaves none for verifiers not met


def train(
    material: Material, settings: AdaptiveSettings, generator: np.random.Generator
) -> Training:
    seen = crops.levelled(material.clips)
    trainer, goal = _Trainer(material, seen, generator), GOAL / settings.strength**0.6
    checked, steps = crops.levelled(material.held_out), settings.steps
    if not checked:  # so few clips that the network is for them alone, and soon knows them
        checked, steps = seen, math.ceil(_WHEN_SEEN * steps)
    for effort in EFFORTS:
        yield from trainer.fit(
            steps if effort == 1 else math.ceil(steps / 2), effort * settings.strength
        )
        worst = trainer.worst(checked)
        if worst <= (_MARGIN * goal if effort == 1 else goal):
            break
    else:
        raise ShortfallError("a verifier still knew the speaker after the hardest training")
    levels = np.array([speech_level(clip) for clip in material.clips], np.float32)
    return trainer.tensors() | {"speech_level": levels.mean(keepdims=True)}


class _Trainer:
    def __init__(
        self, material: Material, clips: Sequence[Waveform], generator: np.random.Generator
    ) -> None:
        assert material.guide
        self._guide, self._generator = material.guide, generator
        self._device = next(iter(material.surrogates.values())).device
        self._clips = [self._tensor(clip) for clip in clips]
        self._ring = np.concatenate(clips)
        own = self._tensor(crops.draw_crops(self._ring, _OWN_CROPS, generator))
        # One other voice tells nothing of how strangers spread, and skews their centre.
        others = material.strangers if len(material.strangers) > 1 else ()
        strangers = self._tensor(crops.draw_strangers(others, clips, generator))
        self._likenesses = [
            Likeness(
                verifier,
                ARCHITECTURES[w.architecture].needs_back_end,
                own,
                strangers,
                generator,
                alone=not others,
            )
            for w, verifier in material.surrogates.items()
        ]
        self._shaper = draw_shaper(self._clips, generator)
        self._adversary = Adversary(self._shaper, strangers.flatten(0, 1), generator)
        self._optimiser = torch.optim.Adam(self._shaper.parameters(), betas=(0.8, 0.98))
        self._stoi_weight = torch.tensor(4.0, device=self._device)

    def tensors(self) -> Tensors:
        return self._shaper.tensors(self._clips)

    def fit(self, steps: int, strength: float) -> Generator[Turn, Sequence[Tensor], None]:
        for step in range(steps):
            self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2.5 * (1 - step / steps))
            yield from self._adversary.learn()
            self._optimiser.zero_grad()
            (self._stoi_weight,) = yield self._turn(strength)
            torch.nn.utils.clip_grad_norm_(self._shaper.parameters(), 5)
            self._optimiser.step()

    @torch.no_grad()
    def worst(self, clips: Sequence[Waveform]) -> float:
        """By the verifier that is least fooled, on what deployment makes of the clips."""
        deployed = AdaptiveFilter(self.tensors() | {"speech_level": np.ones(1, np.float32)})
        heard = [middle(deployed.apply(clip), _CHECKED_SECONDS) for clip in clips]
        filled = [self._tensor(np.resize(c, max(len(c), crops.CROP_SAMPLES)))[None] for c in heard]
        return max(
            float(torch.cat([likeness(clip) for clip in filled]).mean())
            / likeness.spread_of_strangers
            for likeness in self._likenesses
        )

    def _turn(self, strength: float) -> Turn:
        batch = crops.draw_crops(self._ring, _CROPS_PER_STEP, self._generator)
        heard_samples = crops.CROP_SAMPLES - 2 * objective.MARGIN_SAMPLES
        step = objective.Step(
            self._shaper,
            torch.from_numpy(batch),
            self._adversary.draw_attack(len(batch), heard_samples),
            [likeness.scale for likeness in self._likenesses],
            torch.tensor(float(strength)),
            self._stoi_weight,
        )
        surrogates = tuple((own.verifier, own.needs_back_end) for own in self._likenesses)
        return Turn(objective.loss, step, (self._guide, surrogates))

    def _tensor(self, samples: Waveform) -> Tensor:
        return torch.from_numpy(samples).to(self._device)
