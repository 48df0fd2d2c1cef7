"""Monotonic alignment search between tokens and frames."""

import numpy as np
from numpy.typing import NDArray


def find_monotonic_path(scores: NDArray[np.floating]) -> NDArray[np.intp]:
    """Return each frame's token on the best path through `scores`, shaped (tokens, frames).

    The path visits every token in order, so there must be at least as many frames as tokens.
    """
    tokens, frames = scores.shape
    best, advanced = np.full(tokens + 1, -np.inf), np.zeros((frames, tokens), bool)
    best[1] = scores[0, 0]
    for frame in range(1, frames):
        advanced[frame] = best[:-1] > best[1:]
        best[1:] = np.maximum(best[:-1], best[1:]) + scores[:, frame]
    path, token = np.empty(frames, np.intp), tokens - 1
    for frame in reversed(range(frames)):
        path[frame] = token
        token -= advanced[frame, token]
    return path
