"""How much speech sounds like the speaker to one verifier, on a scale that all of them share."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from voxveil.methods.together import by_rows
from voxveil.models.products import onednn_on_amd
from voxveil.models.verifiers.back_end import BackEnd, fit_back_end
from voxveil.models.verifiers.base import Verifier

_LEVEL = 0.05  # that of a usual recording; some verifiers depend on it
_NOISE = 0.15
_CROPS_AT_ONCE = {"cpu": 6, "cuda": 36}
# Real strangers keep within it. Those made from one voice spread so far that all would pass.
_WIDEST_SPREAD = 0.25


def hear(verifier: Verifier, speech: Tensor) -> Tensor:
    """The embeddings of speech at level 1."""
    at_once = _CROPS_AT_ONCE[speech.device.type]
    return torch.cat([by_rows(verifier, _LEVEL * some) for some in speech.split(at_once)])


class Scale(NamedTuple):
    """0 is a stranger's likeness, and 1 is that of the speaker's clean speech."""

    centred: BackEnd
    voice: Tensor
    zero: Tensor
    one: Tensor

    def __call__(self, embeddings: Tensor) -> Tensor:
        return (normalize(self.centred(embeddings)) @ self.voice - self.zero) / self.one


class Likeness:
    def __init__(
        self,
        verifier: Verifier,
        needs_back_end: bool,
        own: Tensor,
        strangers: Tensor,
        generator: np.random.Generator,
        alone: bool,
    ) -> None:
        """`own` holds crops of the speaker. `strangers` is shaped (speakers, crops, samples).

        For a speaker who is `alone` they are the same voice at other speeds. Centred on those,
        any change at all would pass for another voice, so the plain cosine is used.
        """
        self.verifier, self.needs_back_end = verifier, needs_back_end
        with torch.no_grad(), onednn_on_amd():
            mine, theirs = hear(verifier, own), hear(verifier, strangers.flatten(0, 1))
            nothing = torch.zeros_like(theirs[:1])
            centred = (
                self._fit(mine, theirs, strangers, generator)
                if needs_back_end
                else BackEnd(theirs.mean(dim=0) * (not alone), nothing + 1, nothing, nothing[:, 0])
            )
        voice = normalize(centred(mine.mean(dim=0, keepdim=True)))[0]
        near, far = (normalize(centred(vectors)) @ voice for vectors in (mine, theirs))
        zero = far.mean() * alone
        self.scale = Scale(centred, voice, zero, (near.mean() - zero).clamp(min=0.1))
        self.spread_of_strangers = min(float(far.std() / self.scale.one), _WIDEST_SPREAD)

    def __call__(self, speech: Tensor) -> Tensor:
        return self.scale(hear(self.verifier, speech))

    def _fit(
        self, mine: Tensor, theirs: Tensor, strangers: Tensor, generator: np.random.Generator
    ) -> BackEnd:
        """With noisy copies too, or mere noise would pass for another voice."""
        others = strangers.flatten(0, 1)
        noise = torch.from_numpy(generator.standard_normal(others.shape, np.float32))
        noisy = hear(self.verifier, others + _NOISE * noise.to(others.device))
        labels = np.repeat(np.arange(len(strangers)), strangers.shape[1])
        fitted = fit_back_end(
            torch.cat([theirs, noisy, mine]).cpu().numpy(),
            np.concatenate([labels, labels, np.full(len(mine), -1)]),
        )
        return BackEnd(*(torch.from_numpy(part).to(mine) for part in fitted))
