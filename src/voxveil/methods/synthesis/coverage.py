"""Checks that synthesis neither loses speech nor invents it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.levels import frame_powers, speech_level
from voxveil.errors import ClipError
from voxveil.methods.synthesis.transcript import Word, join_words, locate_groups
from voxveil.models.tts.base import TtsModel
from voxveil.models.vad import FRAME_RATE, FRAME_SAMPLES, SpeechActivity, find_runs

NO_SPEECH = "no speech was detected in it"
LOST_SPEECH = "its output would lack a stretch of its speech"
INVENTED_SPEECH = "its transcript has words that it does not speak"
WRONG_TRANSCRIPT = "its transcript does not match its speech"

_MAX_PHONEME_SECONDS, _MIN_PHONEME_SECONDS = 0.11, 0.035  # on average, in slow and fast speech
_MAX_ERROR_RATE = 0.65  # of phonemes; unrelated sentences have about 0.8
_MAX_LOST_PHONEMES, _MAX_INVENTED_PHONEMES = 11, 14  # about a second of speech
_TAG_REACH_PHONEMES = 5
_MAX_SILENCED_SECONDS = 1.0
_SILENT_RELATIVE_POWER = 1e-4
_NOT_PHONEMES = frozenset("ˈˌːʰ")


def list_phonemes(tts: TtsModel, text: str) -> list[str]:
    """Return the phonemes of `text` without stress, length, tone or punctuation marks."""
    symbols = (symbol for sentence in tts.phonemize_text(text) for symbol in sentence)
    return [symbol for symbol in symbols if symbol.isalpha() and symbol not in _NOT_PHONEMES]


def compute_timing_misfit(
    words: Sequence[Word], activity: SpeechActivity, tts: TtsModel
) -> tuple[float, float]:
    """Return the seconds by which some run of `words` is too long, and too short, for its text."""
    edges = [0, *(word.start_s for word in words[1:]), len(activity.is_speech) / FRAME_RATE]
    seconds = np.diff(activity.count_speech_seconds(np.array(edges)))
    counts = np.array([len(list_phonemes(tts, word.text)) for word in words])
    is_exempt = np.array([word.follows_tag or word.precedes_tag for word in words])
    return (
        _find_max_run_sum(np.where(is_exempt, 0, seconds - _MAX_PHONEME_SECONDS * counts)),
        _find_max_run_sum(_MIN_PHONEME_SECONDS * counts - seconds),
    )


def check_transcript(words: Sequence[Word], hypothesis: Sequence[Word], tts: TtsModel) -> None:
    """Raise ClipError if `words` disagree with the ASR `hypothesis` over a stretch of speech.

    Speech at an annotation tag is accounted for by the tag.
    """
    expected, recognized = (list_phonemes(tts, join_words(each)) for each in (words, hypothesis))
    starts = locate_groups([list_phonemes(tts, word.text) for word in words], expected)
    tag_positions = np.array(
        [start for word, start in zip(words, starts, strict=True) if word.follows_tag]
        + [len(expected)] * words[-1].precedes_tag
    )
    surpluses, error_count = [], 0
    for step in Levenshtein.opcodes(expected, recognized):
        source_count, target_count = step.src_end - step.src_start, step.dest_end - step.dest_start
        if step.tag == "insert" and any(abs(tag_positions - step.src_start) <= _TAG_REACH_PHONEMES):
            continue
        surpluses.append((target_count - source_count, source_count * (step.tag == "equal")))
        error_count += max(source_count, target_count) * (step.tag != "equal")
    surplus, matches = np.array(surpluses, float).reshape(-1, 2).T
    # The edit path scatters chance matches through a gap, so a match only half cancels an error.
    if _find_max_run_sum(surplus - matches / 2) > _MAX_LOST_PHONEMES:
        raise ClipError(LOST_SPEECH)
    if _find_max_run_sum(-surplus - matches / 2) > _MAX_INVENTED_PHONEMES:
        raise ClipError(INVENTED_SPEECH)
    if error_count > max(_MAX_ERROR_RATE * len(expected), _MAX_LOST_PHONEMES):
        raise ClipError(WRONG_TRANSCRIPT)


def check_not_silenced(activity: SpeechActivity, output: Waveform) -> None:
    """Raise ClipError if `output`, which keeps the source's timing, is silent during its speech."""
    powers = frame_powers(output, FRAME_SAMPLES)
    is_silent = powers <= _SILENT_RELATIVE_POWER * speech_level(output) ** 2
    for start, stop in find_runs(is_silent):
        if (
            activity.is_speech[start:stop].sum() * FRAME_SAMPLES
            > _MAX_SILENCED_SECONDS * SAMPLE_RATE
        ):
            raise ClipError(LOST_SPEECH)


def _find_max_run_sum(values: NDArray[np.floating]) -> float:
    """Return the largest sum of consecutive `values`, or 0."""
    totals = np.cumsum(np.r_[0, values])
    return float((totals - np.minimum.accumulate(totals)).max())
