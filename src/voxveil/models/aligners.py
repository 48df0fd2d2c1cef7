"""Models that say when each word of a text is spoken, in up to 30 s of speech."""

import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torchaudio.functional import forced_align, merge_tokens

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.models.ctc_prefilter import PhrasePrefilter

Times = NDArray[np.float64]  # for each word: its start, its end, and its fit from 0 to 1
Odds = NDArray[np.float32]  # logarithms, shaped (frames, letters)

_LAG = 0.02  # a letter is marked this long after its sound begins
_MOST_BEFORE, _MOST_AFTER = 0.08, 0.16  # of the gaps round a word, what may be its own
_LEAST_SEARCHED_LETTERS = 3
_COST_PER_LETTER = 2.0


def untimed(words: int, seconds: float) -> Times:
    """Evenly spread, and of no fit."""
    edges = np.linspace(0, seconds, words + 1)
    return np.stack([edges[:-1], edges[1:], np.zeros(words)], axis=1)


def from_folder(kind: Any, weights: Path) -> Any:
    """A model of the transformers library, from the files beside its weights alone."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    return kind.from_pretrained(weights.parent, local_files_only=True, use_safetensors=True)


class LetterAligner(torch.nn.Module):
    """A CTC model of the wav2vec2 family, whose tokens are letters."""

    def load_weights(self, path: Path) -> None:
        from transformers import AutoModelForCTC

        self.network = from_folder(AutoModelForCTC, path)
        vocabulary = json.loads(path.with_name("vocab.json").read_bytes())
        self._letters = {letter.casefold(): token for letter, token in vocabulary.items()}
        self._blank, self._space = self.network.config.pad_token_id, vocabulary.get("|")
        self._seconds = self.network.config.inputs_to_logits_ratio / SAMPLE_RATE
        self._get_prefilter = functools.lru_cache(maxsize=4)(self._build_prefilter)

    def hear(self, clip: Waveform) -> Odds:
        levelled = torch.from_numpy((clip - clip.mean()) / (clip.std() + np.float32(1e-7)))
        logits = self.network(levelled[None].to(self.network.device)).logits[0]
        return logits.log_softmax(dim=1).cpu().numpy()

    def time_words(self, odds: Odds, words: Sequence[str]) -> Times:
        """A word that begins with a space follows one."""
        spelled = [self._spell(word) for word in words]
        tokens = np.array([token for word in spelled for token in word], int)
        owners = np.repeat(np.arange(len(words)), list(map(len, spelled)))
        length, is_letter = len(odds) * self._seconds, tokens != self._space
        if not is_letter.any() or len(tokens) + (np.diff(tokens) == 0).sum() > len(odds):
            return untimed(len(words), length)
        path, scores = forced_align(
            torch.from_numpy(odds)[None], torch.from_numpy(tokens)[None], blank=self._blank
        )
        spans = merge_tokens(path[0], scores[0].exp(), self._blank)
        letters = np.array([(span.start, span.end, span.score) for span in spans])[is_letter]
        timed, firsts, counts = np.unique(owners[is_letter], return_index=True, return_counts=True)
        starts, ends = letters[firsts, 0], letters[firsts + counts - 1, 1]
        starts, ends = (frames * self._seconds - _LAG for frames in (starts, ends))
        gaps = np.concatenate([[np.inf], starts[1:] - ends[:-1], [np.inf]]) / 2
        starts, ends = (
            starts - gaps[:-1].clip(0, _MOST_BEFORE),
            ends + gaps[1:].clip(0, _MOST_AFTER),
        )
        # A word with no letter that the model knows takes all that lies between its neighbours.
        before = np.searchsorted(timed, np.arange(len(words)))
        times = np.stack(
            [np.r_[0, ends][before], np.r_[starts, length][before], 0 * before], axis=1
        )
        times[timed] = np.stack([starts, ends, np.add.reduceat(letters[:, 2], firsts) / counts], 1)
        return times.clip(0)

    def search(self, odds: Odds, phrase: str) -> Iterator[tuple[float, float]]:
        """Where the phrase's letters are nearly as likely as whatever the model would write."""
        letters = self._spell(phrase)
        if len(letters) < max(_LEAST_SEARCHED_LETTERS, len(phrase) // 2):
            return
        costs = _compute_costs(odds)
        tokens = self._spell(f" {phrase} ")
        states = np.array([state for token in tokens for state in (self._blank, token)][1:])
        inner = 0 if self._space is None else 2
        totals, starts, ends = _cheapest(costs, states, inner)
        limit, last = _get_max_cost(letters), -1
        for frame in np.flatnonzero(totals <= limit):
            if starts[frame] > last:
                last = ends[frame]
                start, end = (starts[frame] - 1) * self._seconds, last * self._seconds
                yield max(0, start - 2 * _LAG), end + _LAG

    def find_candidate_phrases(self, odds: Odds, phrases: tuple[str, ...]) -> list[int]:
        """Return the indices of `phrases`, less most of those that `search` would not find."""
        return self._get_prefilter(phrases).find_candidates(_compute_costs(odds), self._blank)

    def _build_prefilter(self, phrases: tuple[str, ...]) -> PhrasePrefilter:
        return PhrasePrefilter(
            [self._spell(f" {phrase} ") for phrase in phrases],
            [_get_max_cost(self._spell(phrase)) for phrase in phrases],
        )

    def _spell(self, text: str) -> list[int]:
        return [self._letters[c] for c in text.replace(" ", "|") if c in self._letters]


def _compute_costs(odds: Odds) -> Odds:
    """Add a frame that costs nothing at each end, where a phrase needs no space."""
    return np.pad(odds.max(axis=1, keepdims=True) - odds, ((1, 1), (0, 0)))


def _get_max_cost(letters: Sequence[int]) -> float:
    return _COST_PER_LETTER * (len(letters) - _LEAST_SEARCHED_LETTERS)


@numba.njit(cache=True)
def _cheapest(costs: Odds, states: NDArray[np.int64], inner: int) -> tuple[Any, Any, Any]:
    """For the cheapest path through all states that ends at each frame: its cost, and the frames
    of its first and last letters, which lie `inner` states from the ends."""
    count = len(states)
    totals, edges = np.full(count, np.inf), np.zeros((count, 2), np.int64)
    results, found = np.empty(len(costs)), np.empty((len(costs), 2), np.int64)
    for frame in range(len(costs)):
        for state in range(count - 1, -1, -1):
            source = state
            for step in (1, 2):
                # Only a blank may be skipped, and not between two of the same letter.
                allowed = state >= step and states[state] != states[state - step]
                if allowed and totals[state - step] < totals[source]:
                    source = state - step
            totals[state] = (totals[source] if state else 0) + costs[frame, states[state]]
            edges[state, 0] = (
                frame if state <= inner and (source < state or not state) else edges[source, 0]
            )
            edges[state, 1] = frame if state == count - 1 - inner else edges[source, 1]
        results[frame], found[frame] = totals[-1], edges[-1]
    return results, found[:, 0], found[:, 1]
