"""Synthesizing timed words as phrases: runs of words between two pauses."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_usual_level, frame_powers, speech_level
from voxveil.errors import ClipError
from voxveil.methods.synthesis.coverage import LOST_SPEECH
from voxveil.methods.synthesis.intonation import build_intonation
from voxveil.methods.synthesis.timing import WordTiming
from voxveil.methods.synthesis.transcript import Word, join_words, locate_groups
from voxveil.models.tts.base import PhonemePrior, TtsModel, TtsVoice
from voxveil.models.vad import find_runs

_NOISE_SCALE = 0.4
# A synthesis call ends at the first sentence end, or else the first break, past these counts.
_MIN_SENTENCE_PHONEMES, _MIN_PHRASE_PHONEMES = 50, 150
_MIN_BREAK_TOKEN_S = 0.15  # so that the voice leaves a gap in which to cut
_PAUSE_SYMBOLS = frozenset(",.;:!?…—")
_SILENT_SYMBOLS = _PAUSE_SYMBOLS | frozenset(' "()“”')
_FRAME_SAMPLES = SAMPLE_RATE // 200
_SILENT_RELATIVE_POWER = 2e-4
_GAP_SEARCH_S = (-0.5, 0.1)  # around the onset of the word after a break
_MARGIN_FRAMES = 4


@dataclass(frozen=True)
class Phrase:
    samples: Waveform
    words: Sequence[Word]
    onsets_s: NDArray[np.floating]  # of its words, from the start of `samples`


@dataclass(frozen=True)
class _Sentence:
    prior: PhonemePrior
    frames: NDArray[np.floating]
    edges: NDArray[np.intp]  # each word's first token, then the token count
    sound_edges: NDArray[np.intp]  # the token after each word's last sound


@dataclass(frozen=True)
class PhraseSynthesizer:
    tts: TtsModel
    voice: TtsVoice
    contour: NDArray[np.floating] | None  # from `extract_phrase_contour`
    keep_timing: bool
    generator: np.random.Generator

    def synthesize_phrases(
        self, words: Sequence[Word], is_break: NDArray[np.bool_]
    ) -> Iterator[Phrase]:
        """Yield the phrases of `words`. `is_break` marks the words that a pause follows."""
        phonemes = [self._phonemize_text(word.text.strip()) for word in words]
        start = count = 0
        for index, word in enumerate(words):
            count += len(phonemes[index]) + 1
            min_count = _MIN_SENTENCE_PHONEMES if word.ends_sentence else _MIN_PHRASE_PHONEMES
            if (
                index + 1 == len(words)
                or (is_break[index] and count > min_count)
                or count + len(phonemes[index + 1]) > self.tts.max_phoneme_count
            ):
                batch = slice(start, index + 1)
                breaks = np.r_[is_break[start:index], True]
                yield from self._synthesize_sentence(words[batch], phonemes[batch], breaks)
                start, count = index + 1, 0

    def _phonemize_text(self, text: str) -> list[str]:
        sentences = self.tts.phonemize_text(text)
        return [symbol for sentence in sentences for symbol in (" ", *sentence)][1:]

    def _synthesize_sentence(
        self, words: Sequence[Word], phonemes: Sequence[list[str]], is_break: NDArray[np.bool_]
    ) -> Iterator[Phrase]:
        sentence = self._encode_sentence(words, phonemes, is_break)
        frames, frame_rate = sentence.frames, sentence.prior.frame_rate
        if self.keep_timing:
            timing = WordTiming(
                words, is_break, frames, frame_rate, sentence.edges, sentence.sound_edges
            )
            if (timing.find_overlong_words() & ~is_break).any():
                is_break = is_break | timing.find_overlong_words()
                sentence = self._encode_sentence(words, phonemes, is_break)
                timing = WordTiming(
                    words,
                    is_break,
                    sentence.frames,
                    frame_rate,
                    sentence.edges,
                    sentence.sound_edges,
                )
            frames = timing.fit_frames()
        token_times = np.cumsum(np.r_[0, frames]) / frame_rate - self.tts.onset_lead_s
        onsets, ends = token_times[sentence.edges[:-1]], token_times[sentence.sound_edges]
        intonation = None
        if self.contour is not None:
            output_times = np.maximum.accumulate(np.c_[onsets, ends].ravel())
            source_times = np.ravel([(word.start_s, word.end_s) for word in words])
            intonation = build_intonation(self.contour, output_times, source_times)
        speech = self.tts.synthesize_speech(
            sentence.prior, frames, self.generator, noise_scale=_NOISE_SCALE, intonation=intonation
        )
        return _split_phrases(at_usual_level(speech), words, onsets, is_break)

    def _encode_sentence(
        self, words: Sequence[Word], word_phonemes: Sequence[list[str]], is_break: NDArray[np.bool_]
    ) -> _Sentence:
        """Phonemize `words` in context, with punctuation at each break, and predict durations."""
        marks = [
            "" if word.is_punctuated or not is_final else ","
            for word, is_final in zip(words, is_break, strict=True)
        ]
        marks[-1] = marks[-1] and "."
        phonemes = self._phonemize_text(
            join_words(replace(w, text=w.text + mark) for w, mark in zip(words, marks, strict=True))
        )
        if _SILENT_SYMBOLS.issuperset(phonemes):
            raise ClipError("the TTS model cannot pronounce its words; check --language")
        starts = locate_groups(
            [
                [*symbols, *mark, *" " * word.text.startswith(" ")]
                for symbols, mark, word in zip(word_phonemes, marks, words, strict=True)
            ],
            phonemes,
        )
        # A word's silent symbols follow its sounds, so none may open the next word.
        groups: list[list[str]] = []
        for start, stop in itertools.pairwise([0, *starts[1:], len(phonemes)]):
            symbols = phonemes[start:stop]
            while groups and symbols and symbols[0] in _SILENT_SYMBOLS:
                groups[-1].append(symbols.pop(0))
            groups.append(symbols)
        if self.keep_timing:  # the voice must not pause where the speaker did not
            groups = [
                symbols if is_final else [s for s in symbols if s not in _PAUSE_SYMBOLS]
                for symbols, is_final in zip(groups, is_break, strict=True)
            ]
        prior = self.tts.encode_phonemes(list(itertools.chain(*groups)), self.voice)
        tokens = np.r_[prior.phoneme_tokens, len(prior.frames) - 1]
        stops = np.cumsum([len(symbols) for symbols in groups])
        silent_counts = [
            sum(1 for _ in itertools.takewhile(_SILENT_SYMBOLS.__contains__, reversed(symbols)))
            for symbols in groups
        ]
        edges, sound_edges = tokens[np.r_[0, stops]], tokens[stops - silent_counts]
        frames = self.tts.round_frames(prior.frames).astype(float)
        for index in np.flatnonzero(is_break[:-1] & (sound_edges < edges[1:])[:-1]):
            missing = (
                _MIN_BREAK_TOKEN_S * prior.frame_rate
                - frames[sound_edges[index] : edges[index + 1]].sum()
            )
            frames[sound_edges[index]] += max(0, round(missing))
        return _Sentence(prior, frames, edges, sound_edges)


def _split_phrases(
    speech: Waveform,
    words: Sequence[Word],
    onsets: NDArray[np.floating],
    is_break: NDArray[np.bool_],
) -> Iterator[Phrase]:
    """Cut `speech` in the gap at each break, and trim the silence around each phrase."""
    powers, frame_rate = frame_powers(speech, _FRAME_SAMPLES), SAMPLE_RATE / _FRAME_SAMPLES
    is_silent = powers <= _SILENT_RELATIVE_POWER * speech_level(speech) ** 2
    word_stops = np.flatnonzero(is_break) + 1
    cuts = [0]
    for index in word_stops[:-1]:
        earliest_s = max(onsets[index] + _GAP_SEARCH_S[0], (onsets[index - 1] + onsets[index]) / 2)
        start = min(max(cuts[-1], int(earliest_s * frame_rate)), len(powers) - 1)
        stop = max(start + 1, int((onsets[index] + _GAP_SEARCH_S[1]) * frame_rate))
        gaps = find_runs(is_silent[start:stop])
        widest = max(gaps, key=lambda gap: gap[1] - gap[0]) if gaps else None
        cuts.append(start + (sum(widest) // 2 if widest else int(powers[start:stop].argmin())))
    for (start, stop), (first, last) in zip(
        itertools.pairwise([*cuts, len(powers)]), itertools.pairwise([0, *word_stops]), strict=True
    ):
        if not len(sounded := np.flatnonzero(~is_silent[start:stop])):
            raise ClipError(LOST_SPEECH)
        stop = min(stop, start + int(sounded[-1]) + 1 + _MARGIN_FRAMES)
        start += max(0, int(sounded[0]) - _MARGIN_FRAMES)
        samples = speech[start * _FRAME_SAMPLES : stop * _FRAME_SAMPLES].copy()
        ramp = np.linspace(0, 1, _FRAME_SAMPLES, dtype=np.float32)
        samples[:_FRAME_SAMPLES] *= ramp
        samples[-_FRAME_SAMPLES:] *= ramp[::-1]
        yield Phrase(samples, words[first:last], onsets[first:last] - start / frame_rate)
