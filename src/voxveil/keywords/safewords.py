"""Buckets of safewords: the built-in ones, or those of a user's file."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import yaml

from voxveil.corpora.base import language_tag
from voxveil.errors import ClipError, InputError
from voxveil.keywords.matching import Keyword, Matcher
from voxveil.keywords.word_classes import CLASS_COLUMN, guess_class, read_class
from voxveil.keywords.words import keys_of
from voxveil.sheets import read_list

Buckets = dict[str, list[str]]  # by word class

COLUMNS = {"word": ("safeword", "safewords", "words"), "class": CLASS_COLUMN, "language": ()}
_SAYABLE = regex.compile(r"\p{L}[\p{L}\p{M} '\u2019-]{0,60}")


class Safeword(NamedTuple):
    word: str
    word_class: str
    language: str  # without its region; empty for any


def built_in() -> list[Safeword]:
    listed = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    return [
        Safeword(word, word_class, language)
        for language, buckets in listed.items()
        for word_class, words in buckets.items()
        for word in words
    ]


def read_safewords(path: Path) -> list[Safeword]:
    sheet, safewords = read_list(path, COLUMNS), []
    for number, row in sheet.rows:
        word, word_class, language = (sheet.cell(row, column) for column in COLUMNS)
        where, tag = f"{path}, line {number}", language_tag(language) or ""
        if not word:
            continue
        if not _SAYABLE.fullmatch(word) or not keys_of(word):
            raise InputError(f"{where}: a safeword is a word or a few, in letters alone.")
        if language and not tag:
            raise InputError(f"{where}: the language must be empty, or a tag such as en.")
        word_class = read_class(word_class, where) or guess_class(word, "", tag or "en")
        safewords.append(Safeword(word, word_class, tag.partition("-")[0]))
    return safewords


def without(
    safewords: Iterable[Safeword], keywords: Collection[Keyword], literal_only: bool = False
) -> list[Safeword]:
    """Those that hold no keyword, and are no part of one. See `Matcher.find_literal`."""
    matcher, parts = Matcher(keywords, "en"), {key for k in keywords for key in k.keys}
    find = matcher.find_literal if literal_only else matcher.find
    return [s for s in safewords if not find(s.word) and keys_of(s.word)[-1] not in parts]


def buckets_for(language: str, safewords: Iterable[Safeword]) -> Buckets:
    buckets: Buckets = {}
    for word, word_class, own in sorted(set(safewords)):
        if own in ("", language.partition("-")[0]):
            buckets.setdefault(word_class, []).append(word)
    return buckets


def draw(
    buckets: Buckets,
    word_class: str,
    said: set[str],
    barred: Matcher,
    generator: np.random.Generator,
) -> str:
    """Of that class, or else a noun, or else any; and if it can be, one that was not `said`."""
    for bucket in (buckets.get(word_class, []), buckets.get("noun", []), *buckets.values()):
        if allowed := [word for word in bucket if not barred.find(word)]:
            fresh = [word for word in allowed if keys_of(word)[-1] not in said] or allowed
            return fresh[generator.integers(len(fresh))]
    raise ClipError("every safeword is one of its keywords")
