"""From counts of set bits to how many users hold each word sensitive."""

import numpy as np
from numpy.typing import NDArray
from scipy import signal, stats

from voxveil.praka.mechanism import Mechanism

Floats = NDArray[np.float64]

CONFIDENCE = 0.95
_TRUTHS_TRIED = 17
_NEGLIGIBLE = 1e-12


def estimate(
    ones: NDArray[np.int64], users: int, mechanism: Mechanism, first_bit_only: bool = False
) -> tuple[Floats, float]:
    """The unbiased estimates, and the error that each keeps within 95% of the time.

    The paper's estimator is `first_bit_only`.
    """
    by_word, flip = ones.reshape(-1, mechanism.bits), mechanism.flip_rate
    used = 1 if first_bit_only else mechanism.bits
    yeses = by_word[:, 0] if used == 1 else by_word[:, 0] + users - by_word[:, 1]
    # The error hardly depends on the truth, and is the same for n users as for all but n.
    truths = np.unique(np.linspace(0, users // 2, _TRUTHS_TRIED).astype(int))
    margin = max(error_bound(used * users, used * truth, flip) for truth in truths) / used
    return (yeses / used - flip * users) / (1 - 2 * flip), margin


def error_bound(users: int, truth: int, flip: float) -> float:
    """The least error that is kept with CONFIDENCE, from the paper's Appendix B, exactly."""
    first_gained, gained = _flips(users - truth, flip)
    first_kept, kept = _flips(truth, 1 - flip)
    chances = signal.fftconvolve(gained, kept)
    counts = first_gained + first_kept + np.arange(len(chances))
    errors = np.abs((counts - flip * users) / (1 - 2 * flip) - truth)
    order = errors.argsort()
    least = errors[order][np.searchsorted(chances[order].cumsum(), CONFIDENCE)]
    return float(least) * (1 + 1e-9)  # so that rounding leaves that very error inside


def _flips(trials: int, chance: float) -> tuple[int, Floats]:
    """The first count that is not negligible, and the chances from there on."""
    low, high = stats.binom.interval(1 - _NEGLIGIBLE, trials, chance)
    return int(low), stats.binom.pmf(np.arange(low, high + 1), trials, chance)
