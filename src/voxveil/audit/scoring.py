"""From embeddings to scores: the cosine, after a back end where there is one."""

import itertools

import numpy as np

from voxveil.audit.settings import MIN_SPEAKERS
from voxveil.audit.statistics import Floats, Labels
from voxveil.models.verifiers.back_end import BackEnd, fit_back_end

_FOLDS = MIN_SPEAKERS
_MOST_TURNS = 12


def _unit(vectors: Floats) -> Floats:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


class Scorer:
    """With training data, each trial is scored by a back end that saw neither of its speakers.

    One that had seen them would find a speaker even in noise.
    """

    def __init__(self, training: tuple[Floats, Labels] | None = None) -> None:
        self._transforms: dict[tuple[int, int], BackEnd] = {}
        if training is not None:
            vectors, speakers = training
            for pair in itertools.combinations(range(_FOLDS), 2):
                others = ~np.isin(speakers % _FOLDS, pair)
                self._transforms[pair] = fit_back_end(vectors[others], speakers[others])

    def pairs(self, tests: Floats, speakers: Labels, enrolled: Floats, owners: Labels) -> Floats:
        """Every test against every enrolled vector."""
        if not self._transforms:
            return _unit(tests) @ _unit(enrolled).T
        scores = np.empty((len(tests), len(enrolled)))
        for first, second in itertools.product(range(_FOLDS), repeat=2):
            low, high = sorted((first, second if second != first else (first + 1) % _FOLDS))
            transform = self._transforms[low, high]
            rows, columns = speakers % _FOLDS == first, owners % _FOLDS == second
            block = _unit(transform(tests[rows])) @ _unit(transform(enrolled[columns])).T
            scores[np.ix_(rows, columns)] = block
        return scores

    def against_voices(
        self, tests: Floats, speakers: Labels, pool: Floats, owners: Labels
    ) -> Floats:
        """Scores shaped (tests, speakers), against the mean of each speaker's clips in `pool`.

        A speaker's n-th test and n-th pooled clip are the same recording. So every voice that the
        n-th test meets lacks its own n-th clip, and no trial compares a recording with itself.
        """
        sizes = np.bincount(owners)
        sums = np.add.reduceat(pool, firsts := np.cumsum(sizes) - sizes)
        places = np.arange(len(speakers)) - np.searchsorted(speakers, speakers)
        scores = np.empty((len(tests), len(sizes)))
        for place in set(places):
            voices = (sums - pool[firsts + place % sizes]) / (sizes[:, None] - 1)
            rows = places == place
            scores[rows] = self.pairs(tests[rows], speakers[rows], voices, np.arange(len(sizes)))
        return scores

    def pool_against_pool(
        self, pool: Floats, owners: Labels, tested: int | None, enrolled: int | None
    ) -> tuple[Floats, Labels]:
        """Scores shaped (tests, speakers), and the speaker of each test.

        Each test is the mean of `tested` successive clips of a speaker, and meets the mean of each
        speaker's `enrolled` next ones. None is half of a speaker's clips, and then all the rest.
        """
        own = np.split(pool, np.cumsum(np.bincount(owners))[:-1])
        everyone, scores, speakers = np.arange(len(own)), [], []
        for turn in range(min(_MOST_TURNS, max(map(len, own)))):
            starts = [turn * max(1, len(clips) // _MOST_TURNS) for clips in own]
            turned = [
                np.roll(clips, -start, axis=0) for clips, start in zip(own, starts, strict=True)
            ]
            halves = [np.split(clips, [tested or len(clips) // 2]) for clips in turned]
            tests = np.stack([first.mean(axis=0) for first, _ in halves])
            voices = np.stack([rest[:enrolled].mean(axis=0) for _, rest in halves])
            fresh = np.array([turn < len(clips) for clips in own])
            scores.append(self.pairs(tests[fresh], everyone[fresh], voices, everyone))
            speakers.append(everyone[fresh])
        return np.concatenate(scores), np.concatenate(speakers)
