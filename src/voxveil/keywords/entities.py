"""Keywords that nobody listed: names, places, organisations and numbers."""

import functools
import itertools
from collections.abc import Collection, Iterator

from voxveil.annotations import strip_annotation_tags
from voxveil.keywords.counterparts import Counterparts
from voxveil.keywords.interruptions import is_filler
from voxveil.keywords.matching import Keyword
from voxveil.keywords.words import keys_of, rewrite, split, stretch
from voxveil.models.model import Weights, resident
from voxveil.numerals import say_number

_ALSO_NUMBERS = {"en": "hundreds thousands millions", "fr": "cents millions", "zh": "两"}
_ALSO_INSIDE_NUMBERS = {"en": "oh point double", "fr": "virgule", "zh": "点 幺"}
_MOST_EXTRA_WORDS = 1


def unlisted(
    classes: Collection[str], transcript: str, heard: str, language: str, tagger: Weights | None
) -> list[Keyword]:
    """Those of one clip, both as its transcript and as the recogniser spell them."""
    found = []
    if "number" in classes:
        found += [
            Keyword(number, "number")
            for text in dict.fromkeys((transcript, strip_annotation_tags(transcript), heard))
            for number in _numbers(text, language)
        ]
    if not tagger:
        return found
    written = split(transcript)
    # The model goes by capitals, which a recogniser supplies where the transcript has none.
    heard = heard if _is_cased(heard) else heard.title()
    for text in (heard, transcript if _is_cased(transcript) else _recased(transcript, heard)):
        if not (words := split(text)):
            continue
        counterparts = Counterparts([w.key for w in words], [w.key for w in written])
        kinds = resident(tagger).classes_of(text, [word.start for word in words], classes)
        for word_class, places in itertools.groupby(range(len(words)), key=kinds.__getitem__):
            if word_class:
                first, *_, last = [*places] * 2
                span = range(first, last + 1)
                found.append(Keyword(text[slice(*stretch(words, span))], word_class))
                if 0 < len(own := counterparts.of(span)) <= len(span) + _MOST_EXTRA_WORDS:
                    found.append(Keyword(transcript[slice(*stretch(written, own))], word_class))
    return found


def _is_cased(text: str) -> bool:
    spoken_text = strip_annotation_tags(text)
    return not spoken_text.isupper() and not spoken_text.islower()


def _recased(transcript: str, heard: str) -> str:
    """A word that the recogniser did not hear may be a name."""
    cased = {word.key: heard[word.start : word.stop] for word in split(heard)}
    changes = [(w.start, w.stop, cased.get(w.key, w.key.title())) for w in split(transcript)]
    return rewrite(transcript, changes)[0]


def _numbers(text: str, language: str) -> Iterator[str]:
    """Runs of digits and number words. A lone "one" or "first" is seldom a number."""
    sure, unsure, joining = _number_words(language)

    def is_sure(key: str) -> bool:
        return key in sure or key[0].isdecimal()

    def may_be(key: str) -> bool:
        return is_sure(key) or key in unsure or key in joining

    fluent_words = (word for word in split(text) if not is_filler(word.key))
    for _, run in itertools.groupby(fluent_words, key=lambda word: may_be(word.key)):
        words = [word for word in run if may_be(word.key) and word.key not in joining]
        if len(words) > 2 or any(is_sure(word.key) for word in words):
            yield text[words[0].start : words[-1].stop]


@functools.cache
def _number_words(language: str) -> tuple[set[str], set[str], set[str]]:
    def words(numbers: Collection[int], form: str = "cardinal") -> set[str]:
        return {key for number in numbers for key in keys_of(say_number(number, language, form))}

    base = language.partition("-")[0]
    unsure = words([1]) | words([1, 2], "ordinal") - words([2])
    # What a language says between the parts of 21 or 101, such as "and".
    joining = (
        words([21, 101]) - words([0, 1, 20, 100]) if base in ("en", "fr", "es", "pt") else set()
    )
    sure = words([*range(101), *range(200, 1001, 100), 10**4, 10**6, 10**8, 10**9])
    sure |= words(range(3, 32), "ordinal") | {*_ALSO_NUMBERS.get(base, "").split()}
    return sure - unsure - joining, unsure, joining | {*_ALSO_INSIDE_NUMBERS.get(base, "").split()}
