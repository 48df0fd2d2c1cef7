"""The public vocabulary, and the table of who holds which word sensitive."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from voxveil.errors import InputError
from voxveil.sheets import read_list, read_table

MAX_WORDS = 1_000_000

_WORD = ("keyword", "keywords", "words", "vocabulary", "term", "phrase")
_CHOICES = {"keyword": ("word", *_WORD), "user_id": ("userid", "user", "speaker_id", "client_id")}


def identity(word: str) -> str:
    """What makes two spellings one word. Stored answers are kept under it, so it cannot change."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split())


def vocabulary_of(words: Iterable[str]) -> dict[str, str]:
    """Each word's first spelling by its identity, in an order that does not depend on theirs."""
    spellings: dict[str, str] = {}
    for word in words:
        if key := identity(word):
            spellings.setdefault(key, word.strip())
        if len(spellings) > MAX_WORDS:
            raise InputError(f"The vocabulary has over {MAX_WORDS:,} words. Shorten it.")
    if not spellings:
        raise InputError("The vocabulary has no words. Put one on each line.")
    return dict(sorted(spellings.items()))


def read_vocabulary(path: Path) -> dict[str, str]:
    sheet = read_list(path, {"word": _WORD})
    return vocabulary_of(sheet.cell(row, "word") for _, row in sheet.rows)


def read_choices(path: Path) -> dict[str, list[str]]:
    """Each user's keywords. A user with none is listed too, and reports like any other."""
    if not (sheet := read_table(path, _CHOICES, list(_CHOICES))):
        raise InputError(f"{path} needs a header with the columns user_id and keyword.")
    choices: dict[str, list[str]] = {}
    for number, row in sheet.rows:
        if not (user := sheet.cell(row, "user_id")):
            raise InputError(f"{path}, line {number}: user_id is empty. Give it on every row.")
        own, word = choices.setdefault(user, []), identity(sheet.cell(row, "keyword"))
        if word and word not in own:
            own.append(word)
    if not choices:
        raise InputError(f"{path} lists no user.")
    return choices
