"""A word lattice over a text: every way to read its words as the letters and digits of a keyword.

The cost of a search grows with the text, and only logarithmically with the number of keywords.
"""

import bisect
import functools
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntFlag, auto
from typing import NamedTuple

from voxveil.keywords.inflections import get_base_forms
from voxveil.keywords.interruptions import is_filler
from voxveil.keywords.spoken_numbers import parse_numbers
from voxveil.keywords.words import Word, is_unspaced, keys_of, spellings


class Feature(IntFlag):
    """What an edge assumes. The matcher decides which combinations a keyword allows."""

    NONE = 0
    WHOLE_WORD = auto()  # neither one letter nor a number
    FUNCTION_WORD = auto()
    INFLECTED = auto()
    VERB_FORM = auto()
    LETTER_NAME = auto()
    MIDDLE_NAME = auto()
    DISFLUENCY = auto()


class Edge(NamedTuple):
    stop: int  # index of the next word
    letters: str  # empty if the words are skipped
    features: Feature = Feature.NONE
    symbols: str = ""  # the skipped word names one of these characters


class LatticePath(NamedTuple):
    stop: int
    letters: str
    features: Feature
    symbols: frozenset[str]
    part_count: int  # whitespace-separated parts that contributed letters


_FUNCTION_WORDS = frozenset(
    "a am an and are as at be but by can did do for go had has he her him his i if in is it "  # noqa: SIM905
    "its me my no not now of oh on one or our out she so than that the them then they this to up "
    "us was we were who will with you".split()
)
_LETTER_NAMES = {
    name: letter
    for letter, names in {
        "a": "ay alpha alfa", "b": "bee be bravo", "c": "cee see sea charlie", "d": "dee delta",
        "e": "ee echo", "f": "ef eff foxtrot", "g": "gee golf", "h": "aitch haitch hotel",
        "i": "eye india", "j": "jay juliet juliett", "k": "kay kilo", "l": "el ell lima",
        "m": "em mike", "n": "en november", "o": "oh oscar", "p": "pee papa",
        "q": "cue queue quebec", "r": "ar are romeo", "s": "es ess sierra", "t": "tee tea tango",
        "u": "you uniform", "v": "vee victor", "w": "whiskey whisky", "x": "ex xray",
        "y": "why wye yankee", "z": "zed zee zulu",
    }.items()
    for name in names.split()
}  # fmt: skip
_SYMBOL_NAMES = {
    "@": "at arobase arroba",
    ".": "dot point period punkt punto ponto 点",
    "-\u2010\u2011\u2013": "dash hyphen minus tiret bindestrich guion 杠",
    "_": "underscore",
    "/": "slash stroke",
    ":": "colon",
    "+": "plus",
    "&": "and et und y",
    "#": "hash",
    "'\u2019": "apostrophe",
}
_SYMBOLS_BY_NAME = {name: key for key, names in _SYMBOL_NAMES.items() for name in names.split()}
_SYMBOL_WORDS = {
    "@": ("at",), ".": ("dot", "point"), ",": ("point",), "-": ("dash",), "_": ("underscore",),
    "/": ("slash",), "+": ("plus",), "&": ("and",),
}  # fmt: skip
_DECIMAL_SEPARATORS = frozenset(
    ("point", "dot", "virgule", "komma", "coma", "virgola", "virgula", "点")
)
_DISCOURSE_MARKERS = (("like",), ("you", "know"), ("i", "mean"), ("sorry",))
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "ħ": "h"})
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa", "đ": "dj"})


@functools.lru_cache(maxsize=100_000)
def transliterate_word(word: str, key: str) -> tuple[str, str]:
    """Return `word`, whose folded form is `key`, in basic Latin letters and with digraphs."""
    expanded = "".join(keys_of(unicodedata.normalize("NFC", word).lower().translate(_DIGRAPHS)))
    return key.translate(_PLAIN_LETTERS), expanded.translate(_PLAIN_LETTERS) or key


class Lattice:
    def __init__(self, text: str, words: Sequence[Word], language: str) -> None:
        """`words` are those of `text`, less any that the search should ignore."""
        self._text, self._words, self._language = text, words, language
        self._keys = [word.key for word in words]
        stops = [0, *(word.stop for word in words)]
        self._gaps = [text[stop : word.start] for stop, word in zip(stops, words, strict=False)]
        self._edges = [
            [*self._generate_word_edges(index), *self._generate_skip_edges(index)]
            for index in range(len(words))
        ]

    def find_paths(self, sorted_forms: Sequence[str]) -> Iterator[tuple[int, LatticePath]]:
        """Yield the index of the first word and the path, for each path that spells a form."""
        for start in range(len(self._words)):
            stack, visited = [LatticePath(start, "", Feature.NONE, frozenset(), 0)], set()
            while stack:
                for path, has_new_letters in self._extend_path(stack.pop()):
                    index = bisect.bisect_left(sorted_forms, path.letters)
                    form = sorted_forms[index] if index < len(sorted_forms) else ""
                    if has_new_letters and form == path.letters:
                        yield start, path
                    if form.startswith(path.letters) and path not in visited:
                        visited.add(path)
                        stack.append(path)

    def _extend_path(self, path: LatticePath) -> Iterator[tuple[LatticePath, bool]]:
        if path.stop == len(self._words):
            return
        gap = self._gaps[path.stop]
        is_new_part = not path.letters or any(map(str.isspace, gap))
        symbol_words = _SYMBOL_WORDS.get(
            gap.strip(" .,") or gap[:1], _SYMBOL_WORDS.get(gap[:1], ())
        )
        for edge in self._edges[path.stop]:
            features = path.features | edge.features
            if edge.letters:
                for prefix in ("", *(symbol_words if path.letters else ())):
                    letters, count = path.letters + prefix + edge.letters, path.part_count
                    yield (
                        LatticePath(
                            edge.stop, letters, features, path.symbols, count + is_new_part
                        ),
                        True,
                    )
            elif path.letters and not path.features & edge.features & Feature.MIDDLE_NAME:
                symbols = path.symbols | {edge.symbols} if edge.symbols else path.symbols
                yield (
                    LatticePath(edge.stop, path.letters, features, symbols, path.part_count),
                    False,
                )

    def _generate_word_edges(self, index: int) -> Iterator[Edge]:
        key, language, stop = self._keys[index], self._language, index + 1
        is_english = language.startswith("en")
        features = Feature.WHOLE_WORD if len(key) > 1 and not key.isdecimal() else Feature.NONE
        if self._gaps[index] in ("'", "\u2019"):  # a clitic, as in "John's"
            features |= Feature.WHOLE_WORD | Feature.FUNCTION_WORD
        elif key in _FUNCTION_WORDS if is_english else len(key) > 1 or key in "aeiouy":
            features |= Feature.FUNCTION_WORD  # without a list, any word could be one
        variants = dict.fromkeys((key, *transliterate_word(self._get_surface(index), key)))
        for letters in dict.fromkeys((*variants, *spellings(key, language))):
            yield Edge(stop, letters, features)
        for base in dict.fromkeys(b for v in variants for b in get_base_forms(v, language)):
            verb_form = Feature.VERB_FORM if base.is_verb else Feature.NONE
            yield Edge(stop, base.key, features | Feature.INFLECTED | verb_form)
        for number_stop, digits in parse_numbers(self._keys, index, language):
            yield Edge(number_stop, digits)
        if key in _DECIMAL_SEPARATORS:
            yield Edge(stop, "point")
        if is_english and key in _LETTER_NAMES:
            yield Edge(stop, _LETTER_NAMES[key], Feature.LETTER_NAME)
        for link in (["as", "in"], ["for"]) if len(key) == 1 else ():  # "k as in king"
            example = stop + len(link)
            if (
                self._keys[stop:example] == link
                and "".join(self._keys[example : example + 1])[:1] == key
            ):
                yield Edge(example + 1, key)

    def _generate_skip_edges(self, index: int) -> Iterator[Edge]:
        keys, key, stop = self._keys, self._keys[index], index + 1
        if not 0 < index < len(keys) - 1:
            return
        if is_filler(key):  # for a keyword that has a filler-like word of its own
            yield Edge(stop, "")
        if key in _SYMBOLS_BY_NAME:
            yield Edge(stop, "", symbols=_SYMBOLS_BY_NAME[key])
        for marker in _DISCOURSE_MARKERS:
            if tuple(keys[index : index + len(marker)]) == marker:
                yield Edge(index + len(marker), "", Feature.DISFLUENCY)
        if is_unspaced(key) or not key.isalpha() or parse_numbers(keys, index, self._language):
            return
        if keys[stop].startswith(key) and len(keys[stop]) > 1:  # a false start or a repetition
            yield Edge(stop, "", Feature.DISFLUENCY)
        if len(key) == 1:
            yield Edge(stop, "", Feature.MIDDLE_NAME)
            if len(keys[stop]) == 1:
                yield Edge(stop + 1, "", Feature.MIDDLE_NAME)
        elif all(self._get_surface(i)[0].isupper() for i in (index - 1, stop)) and (
            self._get_surface(index).istitle()
            and not (self._gaps[index] + self._gaps[stop]).strip(' -"\u201c\u201d')
        ):
            yield Edge(stop, "", Feature.MIDDLE_NAME)

    def _get_surface(self, index: int) -> str:
        return self._text[self._words[index].start : self._words[index].stop]
