"""The words of a text, in a form that case, punctuation and Unicode make no difference to."""

import functools
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import regex

from voxveil.numerals import say_number

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*"  # in a script without spaces, each character
    r"|\d+(?:,\d{3}(?!\d))*(?:(?:st|nd|rd|th)\b)?"
    rf"|[[\p{{L}}\p{{M}}\p{{N}}]--[\d\u02bc{_UNSPACED}]]+(?:['\u2019\u02bc]t\b)?",  # as in don't
    regex.V1 | regex.IGNORECASE,
)
_IGNORED = regex.compile(r"[^\p{L}\p{M}\p{N}]|[\u0300-\u036f\u02bc\ufe00-\ufe0f]")
_ALIKE = str.maketrans({"œ": "oe", "æ": "ae", "\u0131": "i", "\u3007": "零"})
_TITLES = {
    "mr": ("mister",),
    "mrs": ("missus",),
    "dr": ("doctor", "drive"),
    "st": ("saint", "street"),
    "prof": ("professor",),
}
_LONGEST_NUMBER = 15
_YEARS = range(1100, 2100)

SPELLINGS = 6


class Word(NamedTuple):
    key: str
    start: int
    stop: int


def split(text: str) -> list[Word]:
    found = (Word(_fold(match[0]), *match.span()) for match in _WORD.finditer(text))
    return [word for word in found if word.key]


def keys_of(text: str) -> list[str]:
    return [word.key for word in split(text)]


def is_unspaced(text: str) -> bool:
    return bool(regex.match(f"[{_UNSPACED}]", text))


@functools.lru_cache(maxsize=100_000)
def _fold(word: str) -> str:
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", word).casefold())
    plain = _IGNORED.sub("", plain).translate(_ALIKE)
    if plain.isdecimal():
        return "".join(str(unicodedata.decimal(digit)) for digit in plain)
    return _simplified()(plain) if is_unspaced(plain) else plain


@functools.cache
def _simplified() -> Callable[[str], str]:
    import opencc

    return opencc.OpenCC("t2s").convert


@functools.lru_cache(maxsize=100_000)
def spellings(key: str, language: str) -> tuple[str, ...]:
    """As written, then as it may be said, the likeliest first."""
    if language.startswith("en") and key in _TITLES:
        return key, *(_TITLES[key] * SPELLINGS)[: SPELLINGS - 1]
    if not (digits := regex.match("[0-9]+", key)):
        return (key,) * SPELLINGS
    one_by_one = " ".join(say_number(int(digit), language) for digit in digits[0])
    if len(digits[0]) > _LONGEST_NUMBER:
        return key, *["".join(keys_of(one_by_one))] * (SPELLINGS - 1)
    number, form = int(digits[0]), "cardinal" if key.isdecimal() else "ordinal"
    whole = say_number(number, language, form)
    likeliest = say_number(number, language, "year") if number in _YEARS else whole
    as_dialled = one_by_one.replace("zero", "oh").replace("一", "幺")
    said = likeliest, whole, whole.replace(" and ", " "), one_by_one, as_dialled
    return key, *("".join(keys_of(each)) for each in said)


def verbalize_keys(keys: tuple[str, ...], language: str) -> str:
    """Return the folded words `keys` as they are most likely said."""
    return " ".join(spellings(key, language)[1] for key in keys)


def holds_a_name(text: str, words: list[Word], span: range) -> bool:
    """Whether one of these words has a capital that does not come of opening a sentence."""
    for place in span[not span.start :]:
        word, before = words[place], words[place - 1]
        opens = regex.search("[.?!]", text[before.stop : word.start]) and before.key not in _TITLES
        if text[word.start : word.stop].istitle() and len(word.key) > 1 and not opens:
            return True
    return False


def in_style(new: str, old: str, text: str) -> str:
    """`new`, in the letter case that it needs to stand for `old` in `text`."""
    if text.isupper():
        return new.upper()
    return new[:1].upper() + new[1:] if old[:1].isupper() else new


def rewrite(text: str, changes: list[tuple[int, int, str]]) -> tuple[str, list[range]]:
    """The text with each stretch replaced, in order, and where each replacement then lies."""
    result, places, done = "", [], 0
    for start, stop, new in changes:
        result += text[done:start]
        done = max(done, stop)
        # A replacement is a word of its own, even where it took the place of none.
        spaced = not is_unspaced(new)
        result += " " * (spaced and _joins(result[-1:]))
        places.append(range(len(result), len(result) + len(new)))
        result += new + " " * (spaced and _joins(text[done : done + 1]))
    return result + text[done:], places


def _joins(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def stretch(words: list[Word], span: range) -> tuple[int, int]:
    """Where some words lie in their text. No words lie at the end of the one before."""
    if span:
        return words[span[0]].start, words[span[-1]].stop
    place = words[span.start - 1].stop if span.start else 0
    return place, place
