"""What makes embeddings comparable: centring them, and whitening them within speakers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SHRINKAGE = 0.3


class BackEnd(NamedTuple):
    """Its parts, and what it is given, are all NumPy arrays or all tensors."""

    mean: Any
    scale: Any
    directions: Any
    removed: Any

    def __call__(self, embeddings: Any) -> Any:
        scaled = (embeddings - self.mean) / self.scale
        return scaled - (scaled @ self.directions.T * self.removed) @ self.directions


def fit_back_end(vectors: NDArray[np.floating], speakers: NDArray[np.intp]) -> BackEnd:
    """Centres, then shrinks the directions in which one speaker's clips differ from each other."""
    mean = vectors.mean(axis=0)
    centres = {speaker: vectors[speakers == speaker].mean(axis=0) for speaker in set(speakers)}
    within = vectors - np.stack([centres[speaker] for speaker in speakers])
    # There are far fewer clips than dimensions, so both steps are pulled towards doing nothing.
    variances = within.var(axis=0)
    scale = np.sqrt(variances + 0.1 * variances.mean() + 1e-20)
    _, singular, directions = np.linalg.svd(within / scale, full_matrices=False)
    removed = 1 - 1 / np.sqrt(1 + singular**2 / len(vectors) / _SHRINKAGE)
    return BackEnd(mean, scale, directions, removed)
