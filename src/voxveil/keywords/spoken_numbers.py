"""Parsing number words into digits, in any of the groupings in which people say a number."""

import functools
from collections.abc import Iterator, Sequence

from voxveil.keywords.words import keys_of
from voxveil.numerals import say_number

_MAX_WORDS_BELOW_100 = 4  # quatre-vingt-dix-neuf
_DIGIT_ALIASES = {
    "en": {"oh": "0", "o": "0", "nought": "0", "naught": "0"},
    "de": {"zwo": "2"},
    "zh": {"幺": "1", "两": "2"},
}
_REPEAT_COUNTS = {"double": 2, "triple": 3, "treble": 3, "quadruple": 4}
_ENGLISH_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}


def parse_numbers(keys: Sequence[str], start: int, language: str) -> list[tuple[int, str]]:
    """Return `(stop, digits)` for each number that the folded words `keys[start:stop]` spell.

    An English ordinal keeps its suffix, as in "21st".
    """
    base_language = language.partition("-")[0]
    aliases = _DIGIT_ALIASES.get(base_language, {})
    numbers = list(_parse_below_100(keys, start, base_language))
    if keys[start] in aliases and len(keys) > 1:
        numbers.append((start + 1, aliases[keys[start]]))
    if (count := _REPEAT_COUNTS.get(keys[start])) and start + 1 < len(keys):
        key = keys[start + 1]
        repeated = {key, aliases.get(key, key), _get_number_words(base_language).get(key, key)}
        numbers += [(start + 2, symbol * count) for symbol in sorted(repeated) if len(symbol) == 1]
    if base_language == "en":
        numbers += _parse_english_scales(keys, start)
    return numbers


def format_ordinal(number: int) -> str:
    suffix = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10)
    return f"{number}{suffix or 'th'}"


@functools.cache
def _get_number_words(language: str) -> dict[str, str]:
    def spell_number(number: int, form: str) -> str:
        return "".join(keys_of(say_number(number, language, form)))

    words = {spell_number(number, "cardinal"): str(number) for number in range(100)}
    if language == "en":
        words |= {spell_number(n, "ordinal"): format_ordinal(n) for n in range(1, 100)}
    return words


def _parse_below_100(keys: Sequence[str], start: int, language: str) -> Iterator[tuple[int, str]]:
    """Yield the longest parse only: "forty four" is 44, not 40 and 4."""
    words = _get_number_words(language)
    for stop in range(min(len(keys), start + _MAX_WORDS_BELOW_100), start, -1):
        if digits := words.get("".join(keys[start:stop])):
            yield stop, digits
            return


def _parse_english_scales(keys: Sequence[str], start: int) -> Iterator[tuple[int, str]]:
    """Yield each prefix that is a number with a scale word, such as "forty four hundred"."""
    total, group, index, last_scale = 0, 0, start, 10**12
    if keys[start] == "a":
        group, index = 1, start + 1
    while index < len(keys):
        scale = _ENGLISH_SCALES.get(keys[index], 0)
        if scale == 100 and 0 < group < 100:
            group, index = group * scale, index + 1
        elif 100 < scale < last_scale and group:
            total, group, index, last_scale = total + group * scale, 0, index + 1, scale
        elif group % 100 == 0:
            index += keys[index] == "and" and total + group > 0
            index, digits = next(_parse_below_100(keys, index, "en"), (index, ""))
            if not digits.isdecimal() or digits == "0":
                return
            group += int(digits)
        else:
            return
        if total + group >= 100:
            yield index, str(total + group)
