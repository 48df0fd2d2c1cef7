"""What a step of training lowers: the speaker's likeness under attack, and the harm to speech."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, softplus

from voxveil.audio.intelligibility import estimate_stoi
from voxveil.methods.adaptive.adversary import Attack
from voxveil.methods.adaptive.likeness import Scale, hear
from voxveil.methods.adaptive.shaper import Shaper, analyse, bands_of, powers_of
from voxveil.methods.adaptive.shaping import HOP, REACH
from voxveil.methods.together import by_rows
from voxveil.models.verifiers.base import Verifier
from voxveil.models.whisper_weights import EarlyEncoder

# At strength 1.
STOI_LOSS = 0.043
WORDS_WEIGHT = 3.5

MARGIN_SAMPLES = REACH * HOP  # at each end of a crop; they only decide the gains of the rest
_CROPS_HEARD = 2
# The weight and floor of a likeness, by whether the verifier is made of an encoder's statistics.
# Such a one gives way more slowly than a trained one, and what it teaches carries further.
_PUSHES = {True: (2.6, -0.4), False: (0.8, -0.1)}
_GAIN_WEIGHT, _LIFT_WEIGHT = 0.2, 1.5


class Step(NamedTuple):
    shaper: Shaper
    crops: Tensor
    attack: Attack
    scales: list[Scale]  # one for each surrogate
    strength: Tensor
    stoi_weight: Tensor


def loss(
    step: Step, guide: EarlyEncoder, surrogates: Sequence[tuple[Verifier, bool]]
) -> tuple[Tensor, Tensor]:
    """And STOI's new weight, which is steered so that STOI settles where the strength puts it."""
    spectra = by_rows(analyse, step.crops)
    gains = step.shaper.gains(powers_of(spectra))
    clean = step.crops[:, MARGIN_SAMPLES:-MARGIN_SAMPLES]
    treated = step.shaper.synthesise(spectra, gains)
    attacked = step.attack(step.shaper, spectra, gains)

    pushes = []
    for turn, (verifier, needs_back_end) in enumerate(surrogates):
        likeness = step.scales[turn](hear(verifier, attacked.roll(turn, 0)[:_CROPS_HEARD]))
        weight, floor = _PUSHES[needs_back_end]
        pushes.append(weight * softplus(likeness - floor, 4).mean())

    stoi = by_rows(estimate_stoi, clean, treated).mean()
    gap = 1 - STOI_LOSS * step.strength**0.6 - stoi.detach()
    stoi_weight = (step.stoi_weight * (12 * gap).clamp(-0.15, 0.15).exp()).clamp(0.5, 100)

    before, after = (by_rows(guide, speech[:_CROPS_HEARD]) for speech in (clean, treated))
    size = _size(gains @ step.shaper.fixed["pool"], bands_of(powers_of(spectra[:, REACH:-REACH])))
    harm = WORDS_WEIGHT * _change_of_words(before, after) + size
    return torch.stack(pushes).sum() - stoi_weight * stoi + harm / step.strength, stoi_weight


def _size(gains: Tensor, bands: Tensor) -> Tensor:
    # Lifting what was quiet lifts noise, which is what listeners mind most.
    lifted = gains.relu() * (2 * (bands.mean(dim=1, keepdim=True) - bands)).sigmoid()
    return _GAIN_WEIGHT * gains.var(dim=1).mean() + _LIFT_WEIGHT * lifted.square().mean()


def _change_of_words(clean: Tensor, treated: Tensor) -> Tensor:
    before, after = (frames - frames.mean(dim=1, keepdim=True) for frames in (clean, treated))
    return 1 - cosine_similarity(before, after, dim=2).mean()
