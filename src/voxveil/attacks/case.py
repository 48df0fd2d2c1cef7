"""What an attacker holds on one speaker. They know the method, but not the key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import Waveform


@dataclass(frozen=True)
class Case:
    targets: Sequence[Waveform]  # the released clips to attack
    others: Sequence[Waveform]  # more released clips under the same label
    originals: Sequence[Waveform]  # clean speech, one for each target; for informed attacks only
    embed: Callable[[Waveform], NDArray[np.float32]]
    purifiers: Sequence[Callable[[Waveform], Waveform]]  # for each target, one that never saw it


@dataclass(frozen=True)
class Attack:
    description: str
    run: str  # "module:function" under voxveil.attacks, of a Case, giving a clip for each target
    # It is told whose voice to aim for, so its result says nothing about telling speakers apart.
    informed: bool = False
