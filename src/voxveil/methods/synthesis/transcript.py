"""A transcript as a list of words, and the correspondence between two symbol sequences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from voxveil.annotations import ANNOTATION_TAG

_HAN = regex.compile(r"\p{Han}")
_TOKEN = regex.compile(r"\p{Han}|[^\s\p{Han}]+")
_PUNCTUATED = regex.compile(r"[,.;:!?…\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f\u0964]\W*$")
_SENTENCE_END = regex.compile(r"[.!?\u3002\uff01\uff1f\u0964]\W*$")
_ABBREVIATION = regex.compile(r"(?i)\W*(?:mrs?|ms|dr|st|prof|mme|m|[a-z])\.")
_SPOKEN_SYMBOL = regex.compile(r"[\p{L}\p{N}\p{Sc}%&+=@°]")
_MAX_WORD_LENGTH = 40  # characters; a longer run is split, so that its phonemes fit a TTS model


@dataclass(frozen=True)
class Word:
    text: str  # with its punctuation, and with the space before it, if it has one
    follows_tag: bool = False
    precedes_tag: bool = False
    start_s: float = 0
    end_s: float = 0
    pause_s: float = 0  # after it

    @property
    def is_punctuated(self) -> bool:
        return bool(_PUNCTUATED.search(self.text))

    @property
    def ends_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.text))


def split_words(text: str) -> list[Word]:
    """Return the spoken words of `text`, without annotation tags. Each Han character is a word."""
    words: list[Word] = []
    parts = ANNOTATION_TAG.split(text)
    is_uppercase = "".join(parts).isupper()
    for part_index, part in enumerate(parts):
        follows_tag = part_index > 0
        if follows_tag and words:
            words[-1] = replace(words[-1], precedes_tag=True)
        for token in _TOKEN.findall(part.lower() if is_uppercase else part):
            if not _SPOKEN_SYMBOL.search(token):
                if words:
                    words[-1] = replace(words[-1], text=words[-1].text + token)
                continue
            if _ABBREVIATION.fullmatch(token):
                token = token[:-1]
            for start in range(0, len(token), _MAX_WORD_LENGTH):
                is_joined = _HAN.match(token) or (words and _HAN.match(words[-1].text))
                space = "" if is_joined else " "
                words.append(Word(space + token[start : start + _MAX_WORD_LENGTH], follows_tag))
                follows_tag = False
    return words


def join_words(words: Iterable[Word]) -> str:
    return "".join(word.text for word in words).strip()


def locate_groups(groups: Sequence[Sequence[str]], target: Sequence[str]) -> NDArray[np.intp]:
    """Return the index in `target` at which each of `groups` starts.

    `target` resembles the concatenation of `groups`, as a sentence's phonemes resemble its words'.
    """
    source = [symbol for group in groups for symbol in group]
    positions = np.full(len(source) + 1, len(target))
    for step in Levenshtein.opcodes(source, target):
        offsets = np.arange(step.src_end - step.src_start)
        positions[step.src_start : step.src_end] = (step.dest_start + offsets).clip(
            max=step.dest_end
        )
    lengths = np.array([len(group) for group in groups], np.intp)
    return positions[np.cumsum(lengths) - lengths]
