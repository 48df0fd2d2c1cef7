"""What is said in a clip, and when: all that synthesis is told of it, with its F0 contour."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pauses import WHISPER_SECONDS, cut_at_pauses
from voxveil.audio.pitch import track_pitch
from voxveil.errors import ClipError
from voxveil.methods.base import Equipment
from voxveil.methods.synthesis import coverage
from voxveil.methods.synthesis.transcript import Word, locate_groups, split_words
from voxveil.models.attention_alignment import align_words
from voxveil.models.model import Weights, resident
from voxveil.models.tts import load_tts_model
from voxveil.models.vad import FRAME_SAMPLES, SpeechActivity, detect_speech
from voxveil.numerals import say_number

_MIN_PAUSE_S = 0.12
_MAX_SNAP_S = 0.25  # from a word onset to the pause that is taken to precede that word
_PUNCTUATION_BONUS_S = 0.1
_MIN_WORD_S = 0.03
_MIN_SPEECH_S = 0.1  # in a chunk; with less, an ASR model would hallucinate
# Past these, the transcript is compared with what the ASR model recognizes.
_DOUBTFUL_EXCESS_S, _DOUBTFUL_SHORTFALL_S, _DOUBTFUL_CONFIDENCE = 0.7, 0.3, 0.25
_MAX_UNRECOGNIZED_S = 2.0  # where the words are the ASR model's, nothing can confirm a doubt


@dataclass(frozen=True)
class Analysis:
    words: list[Word]
    pitch: Waveform  # hertz every 10 ms; 0 where unvoiced
    activity: SpeechActivity


def analyze_speech(
    samples: Waveform, transcript: str | None, language: str, models: Equipment
) -> Analysis:
    """Time the words of `transcript`, or without one, those that `models.encoder` recognizes.

    Raises ClipError if speaking those words would lose or invent speech.
    """
    assert models.aligner
    tts, activity = load_tts_model(models.voices, language), detect_speech(samples)
    samples = activity.normalize_speech(samples)
    chunks = cut_at_pauses(samples, WHISPER_SECONDS)
    offsets = np.cumsum([0, *map(len, chunks)]) / SAMPLE_RATE
    has_speech = np.diff(activity.count_speech_seconds(offsets)) >= _MIN_SPEECH_S

    def recognize_chunks() -> list[list[Word]]:
        asr = resident(models.encoder)
        return [
            split_words(asr.transcribe(chunk, language)) if is_spoken else []
            for chunk, is_spoken in zip(chunks, has_speech, strict=True)
        ]

    transcript_words = split_words(transcript or "")
    hypotheses = None if transcript_words and len(chunks) == 1 else recognize_chunks()
    if hypotheses is None:
        chunk_words = [transcript_words]
    else:
        chunk_words = (
            _distribute_words(transcript_words, hypotheses) if transcript_words else hypotheses
        )
    words = list(itertools.chain(*chunk_words))
    if not words or not has_speech.any():
        if transcript_words:
            raise ClipError(coverage.NO_SPEECH)
        if activity.count_speech_seconds(offsets)[-1] > _MAX_UNRECOGNIZED_S:
            raise ClipError(coverage.LOST_SPEECH)
        return Analysis([], np.zeros(0, np.float32), activity)

    onsets, confidences = [], []
    for chunk, offset, batch in zip(chunks, offsets, chunk_words, strict=False):
        if batch:
            chunk_onsets, chunk_confidences = _align_chunk(models.aligner, chunk, batch, language)
            onsets += list(offset + chunk_onsets)
            confidences += list(chunk_confidences)
    words = _snap_to_pauses(words, np.array(onsets), activity)

    excess_s, shortfall_s = coverage.compute_timing_misfit(words, activity, tts)
    if not transcript_words:
        if excess_s > _MAX_UNRECOGNIZED_S:
            raise ClipError(coverage.LOST_SPEECH)
    elif (
        excess_s > _DOUBTFUL_EXCESS_S
        or shortfall_s > _DOUBTFUL_SHORTFALL_S
        or np.mean(confidences) < _DOUBTFUL_CONFIDENCE
    ):
        hypothesis = list(itertools.chain(*(hypotheses or recognize_chunks())))
        coverage.check_transcript(words, hypothesis, tts)
    pitch = track_pitch(samples)[: len(activity.is_speech)] * activity.is_speech
    return Analysis(words, pitch, activity)


def _distribute_words(words: list[Word], hypotheses: Sequence[list[Word]]) -> list[list[Word]]:
    """Split a long clip's transcript among its chunks, by what is recognized in each."""

    def list_letters(batch: Sequence[Word]) -> list[str]:
        return [letter for word in batch for letter in word.text.casefold() if letter.isalnum()]

    lengths = np.array([len(list_letters([word])) for word in words])
    starts = locate_groups([list_letters(batch) for batch in hypotheses], list_letters(words))
    cuts = np.searchsorted(np.cumsum(lengths) - lengths / 2, starts[1:]).tolist()
    return [words[start:stop] for start, stop in itertools.pairwise([0, *cuts, len(words)])]


def _align_chunk(
    aligner: Weights, chunk: Waveform, words: Sequence[Word], language: str
) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Return the onset in seconds and the confidence of each word."""
    network = resident(aligner)
    if aligner.architecture == "whisper":
        return align_words(network.whisper, chunk, [word.text for word in words], language)
    spellings = [_spell_digits(word.text.casefold(), language) for word in words]
    times = network.time_words(network.hear(chunk), [spellings[0].lstrip(), *spellings[1:]])
    return times[:, 0], times[:, 2]


def _spell_digits(text: str, language: str) -> str:
    digits = "".join(filter(str.isdecimal, text))
    return f" {say_number(int(digits[:15]), language)}" if digits else text


def _snap_to_pauses(
    words: Sequence[Word], onsets: NDArray[np.floating], activity: SpeechActivity
) -> list[Word]:
    """Assign each pause to a word boundary. The pause's edges are more exact than the onsets."""
    duration_s = len(activity.is_speech) * FRAME_SAMPLES / SAMPLE_RATE
    starts, ends = onsets.copy(), np.full(len(words), np.inf)
    bonuses = _PUNCTUATION_BONUS_S * np.array([0, *(word.is_punctuated for word in words[:-1])])
    for pause_start, pause_end in activity.list_pauses(_MIN_PAUSE_S):
        distances = np.maximum(pause_start - onsets, onsets - pause_end).clip(0)
        # Among several onsets inside a pause, the first is that of the word after it.
        index = int((distances - bonuses).argmin()) if pause_start else 0
        if pause_end >= duration_s - 1e-6:
            ends[-1] = min(ends[-1], pause_start)
        elif distances[index] <= _MAX_SNAP_S:
            starts[index] = pause_end
            if index:
                ends[index - 1] = min(ends[index - 1], pause_start)
    steps = _MIN_WORD_S * np.arange(len(words))
    starts = np.maximum.accumulate(starts - steps) + steps
    next_starts = np.r_[starts[1:], max(duration_s, starts[-1] + _MIN_WORD_S)]
    ends = ends.clip(starts + _MIN_WORD_S, next_starts)
    return [
        replace(word, start_s=float(start), end_s=float(end), pause_s=float(next_start - end))
        for word, start, end, next_start in zip(words, starts, ends, next_starts, strict=True)
    ]
