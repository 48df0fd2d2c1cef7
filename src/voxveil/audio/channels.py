"""Downmixing channels to mono."""

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import Waveform

_INVERTED_CORRELATION = -0.5


def find_inverted_channels(block: Waveform) -> NDArray[np.bool_]:
    """Return which channels of `block`, shaped (frames, channels), have inverted polarity.

    The reference is the first channel with at least a quarter of the greatest power, so that it
    does not alternate from block to block between channels of equal level.
    """
    covariance = np.cov(block, rowvar=False, bias=True)
    powers = covariance.diagonal()
    reference = np.argmax(powers >= powers.max() / 4)
    return covariance[reference] < _INVERTED_CORRELATION * np.sqrt(powers * powers[reference])


def downmix_block(block: Waveform) -> Waveform:
    """Return the mean of the channels, with inverted ones negated so that they do not cancel."""
    if block.shape[1] == 1:
        return block[:, 0]
    if (inverted := find_inverted_channels(block)).any():
        block = np.where(inverted, -block, block)
    return block.mean(axis=1)
