"""Error rates, and intervals bootstrapped over speakers: their clips are not independent."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from voxveil.audit.equal_errors import crossing, resampled_rates

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]
Labels = NDArray[np.intp]

RESAMPLES = 200


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. The value is None where there was nothing to measure."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    trials: int = 0


@functools.lru_cache(maxsize=8)
def _draws(speakers: int) -> Floats:
    """How often each speaker is in each resample. The first row is the sample itself."""
    drawn = np.random.default_rng(0).multinomial(speakers, [1 / speakers] * speakers, RESAMPLES)
    return np.vstack([np.ones(speakers), drawn])


def _estimate(values: Floats, trials: int, speakers: int) -> Estimate:
    if speakers < 2:
        return Estimate(float(values[0]), trials=trials)
    lower, upper = np.nanquantile(values, [0.025, 0.975])
    return Estimate(float(values[0]), float(lower), float(upper), trials)


def ratio(totals: Floats, counts: Floats, speakers: Labels) -> Estimate:
    """The sum of `totals` over the sum of `counts`. A trial that counts 0 is left out."""
    used = counts > 0
    if not used.any():
        return Estimate()
    names, owners = np.unique(speakers[used], return_inverse=True)
    draws = _draws(len(names))
    above, below = (draws @ np.bincount(owners, part[used]) for part in (totals, counts))
    return _estimate(above / below, int(used.sum()), len(names))


def eer_threshold(scores: Floats, same: Flags) -> float:
    order = np.argsort(scores)
    ranked, own = scores[order], same[order]
    _, refused = crossing(ranked, own / own.sum(), ~own / (~own).sum())
    return float(ranked[refused - 1 : refused + 1].mean())


def false_acceptance_threshold(impostors: Floats, rate: float) -> float:
    """The lowest threshold that at most `rate` of impostors exceed."""
    place = len(impostors) - 1 - int(rate * len(impostors))
    return float(np.partition(impostors, place)[place])


def equal_error_rate(scores: Floats, speakers: Labels, teams: Labels | None = None) -> Estimate:
    """From scores shaped (tests, enrolled speakers), and the speaker of each test.

    Where each speaker has a team, only impostors of the same team count.
    """
    count = scores.shape[1]
    teams = np.zeros(count, np.intp) if teams is None else teams
    if not (np.bincount(teams)[teams[speakers]] > 1).any():
        return Estimate()
    return _estimate(resampled_rates(scores, speakers, teams, _draws(count)), len(scores), count)


def identified(scores: Floats, speakers: Labels, candidates: int) -> Floats:
    """Each test's chance to score highest for its own speaker, among randomly drawn candidates."""
    own = scores[np.arange(len(scores)), speakers]
    beaten, rivals, drawn = (scores < own[:, None]).sum(axis=1), scores.shape[1] - 1, candidates - 1

    def log_ways(pool: NDArray[np.integer] | int) -> Floats:
        return gammaln(pool + 1) - gammaln(np.maximum(pool - drawn, 0) + 1)

    return np.where(beaten >= drawn, np.exp(log_ways(beaten) - log_ways(rivals)), 0)
