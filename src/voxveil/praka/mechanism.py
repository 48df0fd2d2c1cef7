"""Randomised response: what a user's true answers become before anyone else sees them."""

import math
import secrets
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from voxveil.errors import InputError
from voxveil.validation import Validated

Bits = NDArray[np.bool_]


class _Strength(Validated):
    p: float | None = Field(ge=1e-6, lt=1)
    epsilon: float | None = Field(ge=1e-6, le=28)


class Mechanism(Validated):
    p: float = Field(gt=0, lt=1)  # the paper's: how often each of its two bits is a fair coin
    bits: int = Field(ge=1, le=2)  # for each word

    @classmethod
    def of(cls, p: object, epsilon: object, bits: object) -> Self:
        given = _Strength.parse({"p": p, "epsilon": epsilon})
        if (given.p is None) == (given.epsilon is None):
            raise InputError("Give either --p, such as 0.5, or --epsilon, such as 2.2.")
        chance = 2 / (1 + math.exp(given.epsilon / 2)) if given.epsilon else given.p
        # Rounded, so that a p and its epsilon name one mechanism.
        return cls.parse({"p": float(f"{chance:.12g}"), "bits": bits})

    @property
    def epsilon(self) -> float:
        """For one word."""
        return 2 * math.log((2 - self.p) / self.p)

    @property
    def flip_rate(self) -> float:
        """The bits of a word share its epsilon."""
        return 1 / (1 + math.exp(self.epsilon / self.bits))

    def answer(self, sensitive: Bits) -> Bits:
        """From (users, words) to (users, words, bits). A second bit says "not sensitive"."""
        truth = np.stack([sensitive, ~sensitive][: self.bits], axis=-1)
        return truth ^ _coins(truth.size, self.flip_rate).reshape(truth.shape)


def _coins(count: int, chance: float) -> Bits:
    """From the system's secure source. A byte settles each, unless it ties with the chance's."""
    rest, threshold = math.modf(256 * chance)
    draws = np.frombuffer(secrets.token_bytes(count), np.uint8)
    heads = draws < int(threshold)
    if len(ties := np.flatnonzero(draws == int(threshold))):
        heads[ties] = _coins(len(ties), rest)
    return heads


def secret_order(count: int) -> NDArray[np.intp]:
    return np.frombuffer(secrets.token_bytes(8 * count), np.uint64).argsort()
