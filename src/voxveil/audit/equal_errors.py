"""The equal error rate of a table of scores, in each of many resamples of its speakers.

Each resample's crossing lies near the sample's own, so only the trials there are ever sorted.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Labels = NDArray[np.intp]

_ROUNDING = 1e-12
_TESTS_FOR_A_GUESS = 200


def crossing(
    scores: Floats, targets: Floats, impostors: Floats, missed: float = 0, accepted: float = 1
) -> tuple[float, int]:
    """The rate at which misses equal false acceptances, and how many trials are then refused.

    The trials come in order, each with its share of the targets or of the impostors. `missed` and
    `accepted` are the two rates before the first of them.
    """
    gaps = missed - accepted + np.cumsum(targets + impostors)
    last = scores[min(int(np.searchsorted(gaps, -_ROUNDING)), len(gaps) - 1)]
    # A threshold can only fall between two different scores.
    start, stop = int(np.searchsorted(scores, last)), int(np.searchsorted(scores, last, "right"))
    before = gaps[start - 1] if start else missed - accepted
    share = before / (before - gaps[stop - 1]) if before < -_ROUNDING else 0
    rate = missed + targets[:start].sum() + share * targets[start:stop].sum()
    return round(float(rate), 10), stop


def resampled_rates(scores: Floats, speakers: Labels, teams: Labels, draws: Floats) -> Floats:
    """One for each row of `draws`, which says how often each speaker is drawn; NaN if it has none.

    `scores` is shaped (tests, speakers). Only speakers of one team are each other's impostors.
    """
    tests = np.arange(len(scores))
    own, rivals = scores[tests, speakers], teams[speakers, None] == teams
    rivals[tests, speakers] = False
    counts, order = draws[:, speakers], own.argsort()
    mates = np.stack([np.bincount(teams, drawn)[teams] - drawn for drawn in draws])
    pairs = (counts * mates[:, speakers]).sum(axis=1, keepdims=True)
    targets, impostors = counts / counts.sum(axis=1, keepdims=True).clip(1), counts / pairs.clip(1)

    guess = _guess(own, scores, rivals)
    is_above = (scores >= guess) & rivals
    exact = np.float32  # sums of small whole numbers
    accepted = (impostors * (is_above.astype(exact) @ draws.T.astype(exact)).T).sum(axis=1)
    # The crossing lies between the guess and the target at which misses reach that rate.
    misses, own = np.pad(np.cumsum(targets[:, order], axis=1), ((0, 0), (1, 0))), own[order]
    reached = own[(misses[:, 1:-1] < accepted[:, None] - _ROUNDING).sum(axis=1)]
    lows, highs = np.minimum(guess, reached), np.maximum(guess, reached)

    rivals[tests, speakers] = True
    near = np.flatnonzero((scores >= lows.min()) & (scores <= highs.max()) & rivals)
    near = near[scores.ravel()[near].argsort()]
    ranked, (rows, columns) = scores.ravel()[near], np.divmod(near, scores.shape[1])
    is_target = columns == speakers[rows]
    starts, stops = np.searchsorted(ranked, lows), np.searchsorted(ranked, highs, "right")
    middle, rates = np.searchsorted(ranked, guess), np.full(len(draws), np.nan)
    for draw in np.flatnonzero(pairs):
        some = slice(starts[draw], stops[draw])
        false = impostors[draw].take(rows[some]) * draws[draw].take(columns[some])
        true, places = np.zeros(len(false)), np.flatnonzero(is_target[some])
        true[places], false[places] = targets[draw, rows[some][places]], 0
        missed = misses[draw, np.searchsorted(own, lows[draw])]
        before = accepted[draw] + false[: middle - some.start].sum()
        rates[draw] = crossing(ranked[some], true, false, missed, before)[0]
    return rates


def _guess(own: Floats, scores: Floats, rivals: NDArray[np.bool_]) -> np.floating:
    """A target's score near the crossing. A poor guess only costs time."""
    some = slice(None, None, len(scores) // _TESTS_FOR_A_GUESS + 1)
    others, ranked = np.sort(scores[some][rivals[some]]), np.sort(own)
    accepted = 1 - np.searchsorted(others, ranked) / max(1, len(others))
    return ranked[np.abs(np.arange(len(own)) / len(own) - accepted).argmin()]
