"""Counting recognition errors, once spelling that makes no difference is folded away."""

import functools
import re
import unicodedata
import warnings
from collections.abc import Callable

import jiwer

from voxveil.numerals import say_number

_WITHOUT_SPACES = {"zh", "yue", "ja", "th", "lo", "km", "my"}


def counts_characters(language: str) -> bool:
    """Whether the script has no words to count, so that its word errors are character errors."""
    return language.partition("-")[0] in _WITHOUT_SPACES


def normalise(text: str, language: str) -> str:
    base = language.partition("-")[0]
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    if base == "en":
        return _english()(text).strip()
    text = _chinese()(text) if base in ("zh", "yue") else _spell_numbers(text, base)
    text = text.replace("œ", "oe")
    words = "".join(" " if unicodedata.category(c)[0] in "PSC" else c for c in text).split()
    return " ".join("".join(words) if counts_characters(language) else words)


def word_errors(reference: str, heard: str, language: str) -> tuple[int, int]:
    """Substitutions, deletions and insertions, and the length of the reference."""
    return _edits(*(normalise(text, language).split() for text in (reference, heard)))


def character_errors(reference: str, heard: str, language: str) -> tuple[int, int]:
    return _edits(
        *(list(normalise(text, language).replace(" ", "")) for text in (reference, heard))
    )


def _edits(reference: list[str], heard: list[str]) -> tuple[int, int]:
    if not reference:
        return 0, 0
    outcome = jiwer.process_words(" ".join(reference), " ".join(heard))
    return outcome.substitutions + outcome.deletions + outcome.insertions, len(reference)


@functools.cache
def _english() -> Callable[[str], str]:
    from whisper.normalizers import EnglishTextNormalizer

    return EnglishTextNormalizer()


@functools.cache
def _chinese() -> Callable[[str], str]:
    import cn2an
    import opencc

    simplify = opencc.OpenCC("t2s").convert

    def fold(text: str) -> str:
        with warnings.catch_warnings(action="ignore"):  # at a number that it leaves as it is
            return cn2an.transform(simplify(text), "an2cn")

    return fold


def _spell_numbers(text: str, language: str) -> str:
    """Whisper writes digits where a transcript spells the number out."""

    def spelled(number: re.Match[str]) -> str:
        words = say_number(int(number[0].replace(" ", "")), language)
        return number[0] if words.isdecimal() else f" {words} "

    return re.sub(r"\b\d{1,3}(?: \d{3}){1,4}\b|\d{1,15}", spelled, text)
