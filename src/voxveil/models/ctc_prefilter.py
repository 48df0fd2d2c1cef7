"""Ruling out most phrases of a long list before each is searched for in CTC log probabilities."""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import NDArray


class PhrasePrefilter:
    """Phrases as token sequences, sorted so that a common prefix is scored once."""

    def __init__(self, phrases: Sequence[Sequence[int]], max_costs: Sequence[float]) -> None:
        self._order = np.array(sorted(range(len(phrases)), key=lambda i: tuple(phrases[i])), int)
        self._tokens = np.array([token for i in self._order for token in phrases[i]], np.int64)
        self._offsets = np.cumsum([0, *(len(phrases[i]) for i in self._order)])
        self._max_costs = np.array(max_costs, float)[self._order]

    def find_candidates(self, costs: NDArray[np.float32], blank: int) -> list[int]:
        """Return the indices of phrases that may have a path within their maximum cost.

        `costs` is non-negative and shaped (frames, tokens). No phrase with such a path is omitted.
        """
        if not len(self._order):
            return []
        by_token = np.ascontiguousarray(costs.T)
        mask = _mark_candidates(by_token, blank, self._tokens, self._offsets, self._max_costs)
        return sorted(self._order[mask].tolist())


@numba.njit(cache=True)
def _mark_candidates(
    costs: NDArray[np.float32],
    blank: int,
    tokens: NDArray[np.int64],
    offsets: NDArray[np.int64],
    max_costs: NDArray[np.float64],
) -> NDArray[np.bool_]:
    """Lower-bound each phrase's cost by CTC paths that need no blank between repeated tokens."""
    frame_count, max_depth = costs.shape[1], np.diff(offsets).max()
    # totals[depth, frame]: the least cost of the first `depth` tokens, ending before `frame`.
    totals, minima = np.zeros((max_depth + 1, frame_count + 1)), np.zeros(max_depth + 1)
    prefix, scored_depth = np.empty(max_depth, np.int64), 0
    is_candidate = np.zeros(len(max_costs), np.bool_)
    for index in range(len(max_costs)):
        phrase, depth = tokens[offsets[index] : offsets[index + 1]], 0
        while depth < len(phrase) and minima[depth] <= max_costs[index]:
            if depth >= scored_depth or prefix[depth] != phrase[depth]:
                in_token = in_blank = totals[depth + 1, 0] = np.inf
                for frame in range(frame_count):
                    in_blank = min(in_blank, in_token) + costs[blank, frame]
                    in_token = min(in_token, totals[depth, frame]) + costs[phrase[depth], frame]
                    totals[depth + 1, frame + 1] = min(in_token, in_blank)
                prefix[depth], scored_depth = phrase[depth], depth + 1
                minima[depth + 1] = totals[depth + 1].min()
            depth += 1
        is_candidate[index] = minima[depth] <= max_costs[index]
    return is_candidate
