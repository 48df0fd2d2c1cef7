"""The forms under which a keyword is indexed. A form is a string of folded letters and digits."""

import itertools
from collections.abc import Iterator, Sequence

import regex

from voxveil.keywords.inflections import get_dictionary_forms
from voxveil.keywords.lattice import transliterate_word
from voxveil.keywords.spoken_numbers import format_ordinal, parse_numbers
from voxveil.keywords.words import is_unspaced, keys_of, spellings, split

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])
} | {"sept": 9}
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_NAMED_DATE = regex.compile(rf"(?:{_MONTH} (?:the )?{_DAY}|{_DAY} (?:of )?{_MONTH})(?P<year> \d+)?")
_ISO_DATE = regex.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
_NUMERIC_DATE = regex.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)")
_DECIMAL = regex.compile(r"(\d+)[.,](\d{1,2})")
_MAX_NAME_WORDS = 3


def generate_literal_forms(text: str, keys: Sequence[str], language: str) -> Iterator[str]:
    """Yield the keyword as written, and with its numbers, titles and ampersands as words."""
    text = text.lower()
    others = {text.replace("&", " and "), text.replace(" and ", " & ")} - {text}
    for variant in (keys, *map(keys_of, others)):
        yield from map("".join, zip(*(spellings(key, language) for key in variant), strict=True))


def generate_forms(text: str, keys: Sequence[str], is_name: bool, language: str) -> set[str]:
    """Return the forms of the keyword `text`, whose folded words are `keys`, in word order."""
    if decimal := _DECIMAL.fullmatch(text):  # without its separator, 3.5 would be 35
        return {f"{decimal[1]}point{decimal[2]}"}
    variants = [keys, _convert_number_words(keys, language), *_transliterate_words(text)]
    if len(keys) > 2 and all(len(key) > 1 and key.isalpha() for key in (keys[0], keys[-1])):
        variants.append([key for key in keys if len(key) > 1 or not key.isalpha()])  # no initials
    if not is_name:
        lemmas = [form.key for form in get_dictionary_forms(keys[-1], language)]
        variants += [[*keys[:-1], lemma] for lemma in lemmas if keys[-1] not in lemmas]
    forms = {*map("".join, variants), *generate_literal_forms(text, keys, language)}
    if language.startswith("en"):
        for month, day, year in _parse_dates(text, variants[1]):
            forms.update(_format_dates(month, day, year))
    return forms


def generate_inverted_forms(text: str, keys: Sequence[str]) -> set[str]:
    """Return the forms with the last word first, if the keyword could be a personal name."""
    if not 1 < len(keys) <= _MAX_NAME_WORDS or not "".join(keys).isalpha() or is_unspaced(keys[0]):
        return set()
    variants = [keys, *_transliterate_words(text)]
    return {"".join([variant[-1], *variant[:-1]]) for variant in variants}


def _transliterate_words(text: str) -> Iterator[Sequence[str]]:
    if not text.isascii():
        words = (transliterate_word(text[word.start : word.stop], word.key) for word in split(text))
        yield from zip(*words, strict=True)


def _convert_number_words(keys: Sequence[str], language: str) -> list[str]:
    converted, index = [], 0
    while index < len(keys):
        index, key = max(parse_numbers(keys, index, language), default=(index + 1, keys[index]))
        converted.append(key)
    return converted


def _parse_dates(text: str, keys: Sequence[str]) -> list[tuple[int, int, str]]:
    """Return `(month, day, year)` for each way to read the keyword as a date."""
    dates = []
    if match := _ISO_DATE.fullmatch(text):
        dates = [(int(match[2]), int(match[3]), match[1])]
    elif match := _NUMERIC_DATE.fullmatch(text):
        dates = [(int(match[month]), int(match[3 - month]), match[3]) for month in (1, 2)]
    elif match := _NAMED_DATE.fullmatch(" ".join(keys)):
        dates = [(_MONTH_NUMBERS[match["month"]], int(match["day"]), (match["year"] or "").strip())]
    return [date for date in dates if 1 <= date[0] <= len(_MONTHS) and 1 <= date[1] <= 31]


def _format_dates(month: int, day: int, year: str) -> Iterator[str]:
    names = [name for name, number in _MONTH_NUMBERS.items() if number == month]
    for name, day_text in itertools.product(names, (str(day), format_ordinal(day))):
        for parts in ((name, day_text), (name, "the", day_text), (day_text, name)):
            yield "".join(parts) + year
        yield f"{day_text}of{name}{year}"
