"""A clip spoken again: with the voice's own rhythm, or at the speaker's word times."""

import bisect
from collections.abc import Sequence

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import at_usual_level, make_tone, speech_level
from voxveil.errors import ClipError
from voxveil.methods.base import Disguise, Equipment, Utterance
from voxveil.methods.synthesis import coverage
from voxveil.methods.synthesis.analysis import Analysis, analyze_speech
from voxveil.methods.synthesis.intonation import extract_phrase_contour
from voxveil.methods.synthesis.phrases import Phrase, PhraseSynthesizer
from voxveil.methods.synthesis.transcript import Word
from voxveil.models.tts import load_tts_model

_MIN_BREAK_S = 0.25  # a shorter pause of the speaker's is not reproduced, unless timing is kept
_PAUSE_SAMPLES = SAMPLE_RATE // 5  # at each phrase break and at both ends
_TONE_SAMPLES = SAMPLE_RATE // 2
_MAX_SPEEDUP = 1.15


def load_renderer(models: Equipment, *, use_transcripts: bool, keep_timing: bool) -> Disguise:
    """Return the transform that speaks an utterance in its pseudo-voice, or the default voice."""
    cached: list[tuple[Utterance, Analysis]] = []  # the audit renders several spans of one clip

    def get_analysis(utterance: Utterance) -> Analysis:
        for previous, analysis in cached:
            if previous.samples is utterance.samples and previous.text == utterance.text:
                return analysis
        transcript = utterance.text if use_transcripts else None
        analysis = analyze_speech(utterance.samples, transcript, utterance.language, models)
        cached[:] = [(utterance, analysis)]
        return analysis

    def render_utterance(utterance: Utterance, generator: np.random.Generator) -> Waveform:
        tts, analysis = load_tts_model(models.voices, utterance.language), get_analysis(utterance)
        if not analysis.words:
            if utterance.level is None:
                raise ClipError(coverage.NO_SPEECH)
            # A chunk of a long clip may be all pause.
            return np.zeros(len(utterance.samples) if keep_timing else _PAUSE_SAMPLES, np.float32)
        words = _select_words(analysis.words, utterance.span_s)
        synthesizer = PhraseSynthesizer(
            tts,
            tts.build_voice(utterance.voice) if utterance.voice else tts.stock_voices[0],
            extract_phrase_contour(analysis.pitch),
            keep_timing,
            generator,
        )
        is_break = _find_breaks(words, utterance.tone_times_s, keep_timing)
        phrases = list(synthesizer.synthesize_phrases(words, is_break))
        if not keep_timing:
            return _join_phrases(phrases, utterance.tone_times_s)
        output = _align_phrases(phrases, len(utterance.samples))
        if not any(word.follows_tag or word.precedes_tag for word in words):
            coverage.check_not_silenced(analysis.activity, output)
        return at_usual_level(output)

    return render_utterance


def _compute_centers(words: Sequence[Word]) -> NDArray[np.floating]:
    return np.array([(word.start_s + word.end_s) / 2 for word in words])


def _select_words(words: list[Word], span_s: tuple[float, float] | None) -> list[Word]:
    """Return the words whose centers lie in `span_s`, or else the nearest word."""
    if span_s is None:
        return words
    centers = _compute_centers(words)
    start, stop = np.searchsorted(centers, span_s)
    return words[start:stop] or [words[int(np.abs(centers - np.mean(span_s)).argmin())]]


def _find_breaks(
    words: Sequence[Word], tone_times_s: Sequence[float], keep_timing: bool
) -> NDArray[np.bool_]:
    """Mark each word that ends a phrase."""
    min_pause_s = 1e-3 if keep_timing else _MIN_BREAK_S
    is_break = np.array([word.pause_s >= min_pause_s for word in words])
    is_break[np.searchsorted(_compute_centers(words), tone_times_s) - 1] = True
    return is_break


def _join_phrases(phrases: Sequence[Phrase], tone_times_s: Sequence[float]) -> Waveform:
    """Concatenate `phrases` with pauses of a fixed length, and a tone at each of `tone_times_s`."""
    parts = [phrase.samples for phrase in phrases]
    centers = [_compute_centers(phrase.words)[0] for phrase in phrases]
    for time_s in sorted(tone_times_s, reverse=True):
        tone = make_tone(_TONE_SAMPLES, speech_level(phrases[0].samples))
        parts.insert(bisect.bisect(centers, time_s), tone)
    pause = np.zeros(_PAUSE_SAMPLES, np.float32)
    return at_usual_level(np.concatenate([pause, *(x for part in parts for x in (part, pause))]))


def _align_phrases(phrases: Sequence[Phrase], sample_count: int) -> Waveform:
    """Return `sample_count` samples, with each phrase as near to the speaker's as fits."""
    lengths = np.array([len(phrase.samples) for phrase in phrases])
    slack = sample_count - int(lengths.sum())
    if slack < 0:
        if lengths.sum() > _MAX_SPEEDUP * sample_count:
            raise ClipError("its words do not fit its length in the new voice")
        joined = np.concatenate([phrase.samples for phrase in phrases])
        return np.resize(soxr.resample(joined, len(joined), sample_count), sample_count)
    targets = SAMPLE_RATE * np.array(
        [np.median([w.start_s for w in phrase.words] - phrase.onsets_s) for phrase in phrases]
    )
    # Phrases do not overlap as long as the total silence before each never decreases.
    preceding = np.cumsum(lengths) - lengths
    silences = isotonic_regression(targets - preceding).x.clip(0, slack).round().astype(int)
    output = np.zeros(sample_count, np.float32)
    for phrase, start in zip(phrases, preceding + silences, strict=True):
        output[start : start + len(phrase.samples)] = phrase.samples
    return output
