"""Finding keywords among the words of a text."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from voxveil.keywords.inflections import get_dictionary_forms
from voxveil.keywords.interruptions import find_enclosing_tags, is_filler
from voxveil.keywords.keyword_forms import (
    generate_forms,
    generate_inverted_forms,
    generate_literal_forms,
)
from voxveil.keywords.lattice import Feature, Lattice, LatticePath
from voxveil.keywords.words import (
    SPELLINGS,
    holds_a_name,
    is_unspaced,
    keys_of,
    spellings,
    split,
    verbalize_keys,
)

_SPLIT_LETTERS = 7  # "health care" is healthcare, but "in a" is not Ina
_NEAR_LETTERS, _NEAR = 5, 0.75
_MIN_LETTER_NAMES = 3  # "you are" does not spell Ur
_NAME_CLASSES = ("name", "place", "organisation")


@dataclass(frozen=True)
class Keyword:
    text: str = field(repr=False)
    word_class: str | None = None
    speaker_id: str | None = None  # None for everyone
    sample: Path | None = field(default=None, repr=False)
    line: int = field(default=0, compare=False)  # in the keyword file

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return tuple(keys_of(self.text))


Match = tuple[range, Keyword]  # which words of a text are the keyword


class _KeywordIndex:
    """Lookup tables for one list of keywords, each built on first use."""

    def __init__(self, keywords: Iterable[Keyword], language: str) -> None:
        # Of keywords with the same letters, the one in most words matches the most, and is last.
        self.keywords = sorted(keywords, key=lambda k: (len(k.keys), k.word_class or ""))
        self._language = language

    @cached_property
    def by_literal_form(self) -> dict[str, Keyword]:
        return {
            form: keyword
            for keyword in self.keywords
            for form in generate_literal_forms(keyword.text, keyword.keys, self._language)
        }

    @cached_property
    def max_literal_length(self) -> int:
        return max(map(len, self.by_literal_form), default=0)

    @cached_property
    def by_form(self) -> dict[str, list[tuple[Keyword, bool]]]:
        """Map each form to its keywords, and to whether it inverts their word order."""
        entries: dict[str, list[tuple[Keyword, bool]]] = {}
        for keyword in (keyword for keyword in self.keywords if keyword.keys):
            is_name = keyword.word_class in _NAME_CLASSES
            for form in generate_forms(keyword.text, keyword.keys, is_name, self._language):
                entries.setdefault(form, []).append((keyword, False))
            for form in generate_inverted_forms(keyword.text, keyword.keys):
                entries.setdefault(form, []).insert(0, (keyword, True))
        return entries

    @cached_property
    def sorted_forms(self) -> list[str]:
        return sorted(self.by_form)

    @cached_property
    def spoken_phrases(self) -> tuple[str, ...]:
        return tuple(verbalize_keys(keyword.keys, self._language) for keyword in self.keywords)

    @cached_property
    def by_sound(self) -> dict[str, Keyword]:
        return {"".join(map(_sound, keyword.keys)): keyword for keyword in self.keywords}


class Matcher:
    def __init__(self, keywords: Iterable[Keyword], language: str) -> None:
        self.language, self.keywords = language, list(keywords)
        self._indexes = [_KeywordIndex(self.keywords, language)]  # the last takes precedence

    def including(self, keywords: Iterable[Keyword]) -> "Matcher":
        """A copy that knows these too. Where it has one already, that stays."""
        wider = Matcher(keywords, self.language)
        wider.keywords += self.keywords
        wider._indexes += self._indexes
        return wider

    def find(self, text: str) -> list[Match]:
        """Return the keywords in `text`, however they are said or written. Matches may overlap."""
        words = split(text)
        tags = find_enclosing_tags(text, words)
        untagged = tuple(index for index in range(len(words)) if index not in tags)
        fluent = tuple(index for index in untagged if not is_filler(words[index].key))
        matches = {}
        # A keyword can itself be inside a tag, or look like a filler.
        for indices in dict.fromkeys((fluent, untagged, tuple(range(len(words))))):
            lattice = Lattice(text, [words[index] for index in indices], self.language)
            for keyword_index in self._indexes:
                for start, path in lattice.find_paths(keyword_index.sorted_forms):
                    first, last = indices[start], indices[path.stop - 1]
                    surface = text[words[first].start : words[last].stop]
                    for keyword, is_inverted in keyword_index.by_form[path.letters]:
                        if _is_valid_path(path, keyword) and (
                            not is_inverted or self._is_inverted_name(surface, path, keyword)
                        ):
                            matches[first, last + 1] = range(first, last + 1), keyword
        matches |= {(span.start, span.stop): (span, k) for span, k in self.find_literal(text)}
        return [matches[bounds] for bounds in sorted(matches)]

    def _is_inverted_name(self, surface: str, path: LatticePath, keyword: Keyword) -> bool:
        """Return whether `surface` is "Smith, John", and not two words that merely co-occur."""
        if path.features & Feature.INFLECTED or len(split(surface)) < 2:
            return False
        if "," in surface or keyword.word_class == "name":
            return True
        return not any(mark in surface for mark in ".?!;") and (
            surface.istitle()
            or not any(get_dictionary_forms(key, self.language) for key in keyword.keys)
        )

    def find_literal(self, text: str) -> list[Match]:
        """Return only matches with the keyword's own words, in order and uninterrupted.

        Transform ids depend on this through the safeword buckets, so its results must not change.
        """
        by_form = ChainMap(*(index.by_literal_form for index in reversed(self._indexes)))
        max_length = max(index.max_literal_length for index in self._indexes)
        words, found = split(text), {}
        forms = [spellings(word.key, self.language) for word in words]
        for keys in dict.fromkeys(tuple(form[way] for form in forms) for way in range(SPELLINGS)):
            for span, letters in _runs(keys, max_length):
                if not (keyword := by_form.get(letters)):
                    continue
                parts = text[words[span[0]].start : words[span[-1]].stop].split()
                is_spelt_out = len(span) == len(letters)
                if (
                    len(parts) <= len(keyword.keys)
                    or len(letters) >= _SPLIT_LETTERS
                    or is_spelt_out
                ):
                    found[span.start, span.stop] = span, keyword
        return [found[place] for place in sorted(found)]

    def get_spoken_phrases(self) -> list[tuple[Sequence[Keyword], tuple[str, ...]]]:
        """Return each list of keywords with its phrases as they are most likely said."""
        return [(index.keywords, index.spoken_phrases) for index in self._indexes]

    def find_near(self, text: str) -> list[Match]:
        """What a recogniser may have written for a keyword: the likest for each stretch."""
        sounds = list(self._by_sound)
        words, scored = split(text), []
        keys = tuple(_sound(word.key) for word in words)
        for span, letters in _runs(keys, max(map(len, sounds), default=0) + 2):
            likest = process.extractOne(
                letters, sounds, scorer=Levenshtein.normalized_similarity, score_cutoff=_NEAR
            )
            if not likest:
                continue
            keyword = self._by_sound[likest[0]]
            if is_unspaced(keyword.keys[0]):  # Chinese has so few syllables that none may differ
                is_near = likest[1] == 1 and len(keyword.keys) > 1
            else:
                is_near = len(likest[0]) >= _NEAR_LETTERS or holds_a_name(text, words, span)
            if is_near:
                scored.append((likest[1], span, keyword))
        taken: set[int] = set()
        matches = []
        for _, span, keyword in sorted(scored, key=lambda match: -match[0]):
            if taken.isdisjoint(span):
                taken.update(span)
                matches.append((span, keyword))
        return matches

    @cached_property
    def _by_sound(self) -> dict[str, Keyword]:
        return {sound: k for index in self._indexes for sound, k in index.by_sound.items()}


def _is_valid_path(path: LatticePath, keyword: Keyword) -> bool:
    """Return whether a path that spells a form of `keyword` is an occurrence of it."""
    features, is_split = path.features, path.part_count > len(keyword.keys)
    is_spelled = not features & Feature.WHOLE_WORD
    if any({*symbols}.isdisjoint(keyword.text) for symbols in path.symbols):
        return False
    if features & Feature.VERB_FORM and keyword.word_class in _NAME_CLASSES:
        return False
    if features & Feature.MIDDLE_NAME:
        return (
            not (is_split or is_spelled or features & Feature.LETTER_NAME) and len(keyword.keys) > 1
        )
    if features & Feature.LETTER_NAME:
        return is_spelled and len(path.letters) >= _MIN_LETTER_NAMES
    if is_spelled or not is_split:
        return True
    if features & Feature.DISFLUENCY:
        return False
    return len(path.letters) >= _SPLIT_LETTERS or not features & Feature.FUNCTION_WORD


def _runs(keys: tuple[str, ...], most_letters: int) -> Iterator[tuple[range, str]]:
    for first in range(len(keys)):
        letters = ""
        for last in range(first, len(keys)):
            if len(letters := letters + keys[last]) > most_letters:
                break
            yield range(first, last + 1), letters


def _sound(key: str) -> str:
    if not is_unspaced(key):
        return key
    from pypinyin import lazy_pinyin

    return "".join(lazy_pinyin(key))
