"""Matching ids and file names that are canonically equivalent, such as NFC and NFD spellings.

Nothing is rewritten to a normal form: pseudonyms and perturbations are derived from the spelling.
"""

import functools
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from voxveil.buckets import as_path
from voxveil.spools import Index, T
from voxveil.storage import is_folder

_CACHED_DIRECTORY_COUNT = 256


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name)


class UnicodeIndex(Index[T]):
    """An `Index` in which a key that is absent matches a canonically equivalent one."""

    def __init__(self, pairs: Iterable[tuple[str, T]] = ()) -> None:
        self._spellings: Index[str] = Index()
        super().__init__(pairs)

    def get_spelling(self, key: str) -> str:
        """Return the stored key that `key` matches, or `key` if there is none."""
        if key.isascii() or super().__contains__(key):
            return key
        return self._spellings.get(normalize_name(key), key)

    def __setitem__(self, key: str, value: T) -> None:
        if not key.isascii():
            self._spellings.setdefault(normalize_name(key), key)
        super().__setitem__(key, value)

    def __getitem__(self, key: str) -> T:
        return super().__getitem__(self.get_spelling(key))

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and super().__contains__(self.get_spelling(key))

    def __delitem__(self, key: str) -> None:
        super().__delitem__(self.get_spelling(key))


class PathResolver:
    """Finds files whose stored names are in another Unicode form than a table's."""

    def __init__(self) -> None:
        self._list_directory = functools.lru_cache(_CACHED_DIRECTORY_COUNT)(_list_directory)

    def resolve_path(self, path: Path) -> Path:
        """Return `path` as the file system spells it, or unchanged if nothing matches."""
        if not has_other_forms(str(path)) or path.exists():
            return path
        parent = self.resolve_path(path.parent) if path.parent != path else path
        return parent / self._list_directory(str(parent)).get_spelling(path.name)


def _list_directory(directory: str) -> UnicodeIndex[bool]:
    path = as_path(directory)
    return UnicodeIndex((child.name, True) for child in (path.iterdir() if is_folder(path) else ()))


def has_other_forms(name: str) -> bool:
    return not name.isascii() and not (
        unicodedata.is_normalized("NFC", name) and unicodedata.is_normalized("NFD", name)
    )
