"""Fitting a voice's durations to the speaker's word times.

Words are scaled as wholes: phoneme durations from an imperfect alignment would cost the words.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from voxveil.methods.synthesis.transcript import Word
from voxveil.models.tts.base import round_cumulatively

Floats = NDArray[np.floating]

_TEMPO_RANGE = (0.6, 1.6)  # of a sentence's duration to the voice's
_WORD_SCALE_RANGE = (0.75, 1.33)  # of a word, relative to its sentence's tempo
_MIN_REMAINDER_S = 0.15  # with more left over at its longest, a word is followed by a pause
_MAX_SOUNDED_TOKEN_S = 0.1  # before a pause, a token's duration includes silence
_END_WEIGHT = 0.4  # a phrase's end matters less than its onsets
_SCALE_WEIGHT = 0.03  # seconds of onset error that a unit of scale change is worth


class WordTiming:
    """The token frames of a sentence, by word. Word `i` has tokens `edges[i]` to `edges[i + 1]`."""

    def __init__(
        self,
        words: Sequence[Word],
        is_break: NDArray[np.bool_],
        frames: Floats,
        frame_rate: float,
        edges: NDArray[np.intp],
        sound_edges: NDArray[np.intp],
    ) -> None:
        """`is_break` marks phrase ends, and `sound_edges` the token after each word's sounds."""
        self._words, self._is_break, self._frames = words, is_break, frames
        self._slices = [
            slice(start, sound_stop if is_final else stop)
            for start, stop, sound_stop, is_final in zip(
                edges[:-1], edges[1:], sound_edges, is_break, strict=True
            )
        ]
        limits = np.where(is_break, _MAX_SOUNDED_TOKEN_S, np.inf)
        self._voice_s = np.array(
            [
                (frames[tokens] / frame_rate).clip(max=limit).sum()
                for tokens, limit in zip(self._slices, limits, strict=True)
            ]
        ).clip(1e-3)
        self._source_s = np.array([word.end_s - word.start_s for word in words])
        self._source_s += [word.pause_s for word in words] * ~is_break
        self._tempo = float(np.clip(self._source_s.sum() / self._voice_s.sum(), *_TEMPO_RANGE))

    def find_overlong_words(self) -> NDArray[np.bool_]:
        """Mark the words that the voice cannot stretch to the speaker's duration."""
        longest_s = _WORD_SCALE_RANGE[1] * self._tempo * self._voice_s
        return self._source_s - longest_s > _MIN_REMAINDER_S

    def fit_frames(self) -> Floats:
        """Return whole token durations that bring each word's onset nearest to the speaker's."""
        frames = self._frames.copy()
        for start, stop in itertools.pairwise([0, *(np.flatnonzero(self._is_break) + 1)]):
            scales = self._tempo * self._solve_scales(slice(start, stop))
            for tokens, scale in zip(self._slices[start:stop], scales, strict=True):
                # Each token keeps one frame, or a consonant would lose its burst.
                spare = frames[tokens] - 1
                target = max(0, scale * frames[tokens].sum() - len(spare))
                frames[tokens] = 1 + (spare + 0.1) * target / max((spare + 0.1).sum(), 0.1)
        return round_cumulatively(frames).astype(float)

    def _solve_scales(self, phrase: slice) -> Floats:
        """Solve bounded least squares for the scales of a phrase's words. Its start is fixed."""
        durations = self._tempo * self._voice_s[phrase]
        count = len(durations)
        weights = np.r_[np.ones(count - 1), _END_WEIGHT]
        matrix = np.vstack(
            [weights[:, None] * np.tri(count) * durations, _SCALE_WEIGHT * np.eye(count)]
        )
        targets = np.r_[weights * np.cumsum(self._source_s[phrase]), np.full(count, _SCALE_WEIGHT)]
        return lsq_linear(matrix, targets, _WORD_SCALE_RANGE, method="bvls").x
