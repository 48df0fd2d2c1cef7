"""One clip, its words and their times. Each model runs only once something needs it."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from voxveil.annotations import strip_annotation_tags
from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pauses import WHISPER_SECONDS, cut_at_pauses
from voxveil.keywords.counterparts import Counterparts
from voxveil.keywords.interruptions import find_enclosing_tags
from voxveil.keywords.words import (
    Word,
    is_unspaced,
    keys_of,
    spellings,
    split,
    stretch,
    verbalize_keys,
)
from voxveil.models.model import Weights, resident

if TYPE_CHECKING:
    from voxveil.models.aligners import Odds, Times


@dataclass(frozen=True)
class Ears:
    """The models that find keywords in one language."""

    recogniser: Weights | None = None
    aligner: Weights | None = None
    tagger: Weights | None = None


@dataclass(frozen=True)
class Timing:
    times: "Times"
    least_fit: float  # below it, the words are not those that are spoken there
    doubt: float  # seconds by which an edge may be off


class Recording:
    def __init__(
        self, samples: Waveform, transcript: str | None, language: str, ears: Ears
    ) -> None:
        self.samples, self.language, self.ears = samples, language, ears
        self.transcript = transcript if transcript and split(transcript) else ""
        self._pieces = cut_at_pauses(samples, WHISPER_SECONDS)
        self._starts = np.cumsum([0, *map(len, self._pieces)])[:-1] / SAMPLE_RATE

    @cached_property
    def untranscribed(self) -> "Recording":
        """The same audio without its transcript. Model outputs are shared with it."""
        return Recording(self.samples, None, self.language, self.ears)

    @cached_property
    def _heard_by_piece(self) -> list[str]:
        if self.transcript:
            return self.untranscribed._heard_by_piece
        if not (model := self.ears.recogniser):
            return []
        return [resident(model).transcribe(piece, self.language) for piece in self._pieces]

    @property
    def heard(self) -> str:
        return " ".join(self._heard_by_piece)

    @property
    def text(self) -> str:
        return self.transcript or self.heard

    @cached_property
    def words(self) -> list[Word]:
        return split(self.text)

    @cached_property
    def tags(self) -> dict[int, tuple[int, int]]:
        """The offsets of the enclosing annotation tag, by word index."""
        return find_enclosing_tags(self.text, self.words)

    def get_text_span(self, words: range) -> tuple[int, int]:
        """Return the offsets of `words` in the text, widened so that no tag is cut in two."""
        start, stop = stretch(self.words, words)
        stop = self.tags.get(words.stop - 1, (start, stop))[1]
        return (self.tags.get(words.start, (start, stop))[0] if words else stop), stop

    @cached_property
    def _spoken_words(self) -> list[Word]:
        return [word for index, word in enumerate(self.words) if index not in self.tags]

    def timings(self) -> Iterator[Timing]:
        """The aligner's, then the recogniser's."""
        if self.ears.aligner:
            yield self._by_aligner
        if self.ears.recogniser:
            yield self._by_recogniser

    def find_candidate_phrases(self, phrases: tuple[str, ...]) -> list[int]:
        """Return the indices of the `phrases` that `search` could find."""
        if not self.ears.aligner:
            return []
        aligner = resident(self.ears.aligner)
        return sorted(
            {i for odds in self._odds for i in aligner.find_candidate_phrases(odds, phrases)}
        )

    def search(self, keys: tuple[str, ...]) -> Iterator[tuple[float, float]]:
        """Where the aligner hears these words, whatever the text says."""
        if self.ears.aligner:
            phrase = verbalize_keys(keys, self.language)
            for offset, odds in zip(self._starts, self._odds, strict=True):
                for start, end in resident(self.ears.aligner).search(odds, phrase):
                    yield offset + start, offset + end

    @cached_property
    def _odds(self) -> list["Odds"]:
        if self.transcript:
            return self.untranscribed._odds
        return [resident(self.ears.aligner).hear(piece) for piece in self._pieces]

    @cached_property
    def _by_aligner(self) -> Timing:
        said = [
            " " * self._follows_a_space(place) + spellings(word.key, self.language)[1]
            for place, word in enumerate(self.words)
            if place not in self.tags
        ]
        times = [
            resident(self.ears.aligner).time_words(odds, said[own])
            for odds, own in zip(self._odds, self._words_by_piece, strict=True)
        ]
        return Timing(self._joined(times), least_fit=0.45, doubt=0.01)

    @cached_property
    def _by_recogniser(self) -> Timing:
        spoken_text = strip_annotation_tags(self.text)
        edges = itertools.pairwise([0, *(word.stop for word in self._spoken_words)])
        written = [re.sub(" +", " ", spoken_text[start:stop]) for start, stop in edges]
        written = [
            text.replace(" ", "") if is_unspaced(word.key) else text
            for word, text in zip(self._spoken_words, written, strict=True)
        ]
        written = [text.lower() for text in written] if spoken_text.isupper() else written
        times = [
            resident(self.ears.recogniser).time_words(piece, written[own], self.language)
            for piece, own in zip(self._pieces, self._words_by_piece, strict=True)
        ]
        return Timing(self._joined(times), least_fit=0.1, doubt=0.08)

    def _follows_a_space(self, place: int) -> bool:
        gap = self.text[self.words[place - 1].stop : self.words[place].start] if place else ""
        return gap not in ("", "'", "\u2019")

    def _joined(self, times: list["Times"]) -> "Times":
        """Return times for all words. A tag spans the gap between its neighbours, with no fit."""
        offsets = np.outer(self._starts, [1, 1, 0])
        spoken = np.concatenate(list(map(np.add, times, offsets)))
        is_spoken = np.array([index not in self.tags for index in range(len(self.words))], bool)
        next_spoken = np.cumsum(is_spoken)
        starts = np.r_[0, spoken[:, 1]][next_spoken]
        ends = np.r_[spoken[:, 0], len(self.samples) / SAMPLE_RATE][next_spoken]
        joined = np.stack([starts, np.maximum(starts, ends), np.zeros(len(starts))], axis=1)
        joined[is_spoken] = spoken
        return joined

    @cached_property
    def _words_by_piece(self) -> list[slice]:
        """A long clip's transcript is shared out by what the recogniser hears in each piece."""
        if len(self._pieces) == 1:
            return [slice(None)]
        heard = list(map(keys_of, self._heard_by_piece))
        spoken_keys = [word.key for word in self._spoken_words]
        own = Counterparts([key for keys in heard for key in keys], spoken_keys)
        ends = [
            own.of(range(end)).stop if end else 0 for end in itertools.accumulate(map(len, heard))
        ]
        return list(map(slice, [0, *ends[:-1]], [*ends[:-1], None]))
