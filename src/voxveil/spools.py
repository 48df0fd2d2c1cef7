"""Lists, dicts and sets that move to a temporary file as they grow, so that memory does not.

The files have no name and go with the process. They hold only what that process put there.
"""

import dataclasses
import heapq
import io
import itertools
import operator
import os
import pickle
import sqlite3
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from typing import Any, TypeVar, overload

T = TypeVar("T")

HELD = 10_000  # items that one of them keeps in memory

_PAGE = 128


class _Reducers(dict[type, Any]):
    """Pickles a row as a call of its class, which is several times faster than its state."""

    def __missing__(self, kind: type) -> Any:
        if not dataclasses.is_dataclass(kind) or len(fields := dataclasses.fields(kind)) < 2:
            raise KeyError(kind)
        values = operator.attrgetter(*(field.name for field in fields))
        return self.setdefault(kind, lambda row: (kind, values(row)))


class _Pickler(pickle.Pickler):
    dispatch_table = _Reducers()


def _packed(value: object) -> bytes:
    _Pickler(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return packed.getvalue()


def batches(items: Iterable[T], size: int | None = None) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(itertools.islice(rest, size or HELD)):
        yield batch


def spool(items: Iterable[T]) -> Sequence[T]:
    """Like `list`."""
    rest = iter(items)
    first = list(itertools.islice(rest, HELD + 1))
    if len(first) <= HELD:
        return first
    rest = itertools.chain(iter(first), rest)
    del first
    return _Spooled(rest)


def ordered(items: Iterable[T], key: Callable[[T], Any] | None = None) -> Sequence[T]:
    """Like `sorted`."""
    runs: list[Sequence[T]] = []
    for batch in batches(items):
        batch.sort(key=key)
        if not runs and len(batch) < HELD:
            return batch
        runs.append(_Spooled(batch, runs[0] if runs else None))
    return spool(heapq.merge(*runs, key=key))  # type: ignore[arg-type]


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> Iterator[tuple[Any, list[T]]]:
    """In the order of the keys. One group at a time is in memory."""
    return ((name, list(own)) for name, own in itertools.groupby(ordered(items, key), key))


class _Spooled(Sequence[T]):
    def __init__(self, items: Iterable[T], sharing: Any = None) -> None:
        self._file: Any = sharing._file if sharing else tempfile.TemporaryFile()  # noqa: SIM115
        if not sharing:
            weakref.finalize(self, self._file.close)
        self._edges, self._length = [self._file.tell()], 0
        for page in batches(items, _PAGE):
            self._edges.append(self._edges[-1] + self._file.write(_packed(page)))
            self._length += len(page)
        self._file.flush()
        self._sharing = sharing
        self._open: tuple[int, list[T]] = -1, []

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return itertools.chain.from_iterable(map(self._page, range(len(self._edges) - 1)))

    @overload
    def __getitem__(self, place: int) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> list[T]: ...
    def __getitem__(self, place: int | slice) -> T | list[T]:
        if isinstance(place, slice):
            return [self[each] for each in range(self._length)[place]]
        number, within = divmod(range(self._length)[place], _PAGE)
        if self._open[0] != number:
            self._open = number, self._page(number)
        return self._open[1][within]

    def _page(self, number: int) -> list[T]:
        start, stop = self._edges[number : number + 2]
        return pickle.loads(os.pread(self._file.fileno(), stop - start, start))


class Index(MutableMapping[str, T]):
    """Like `dict`, but a value that is changed must be stored again."""

    def __init__(self, pairs: Iterable[tuple[str, T]] = ()) -> None:
        self._held: dict[str, T] = {}
        self._file: sqlite3.Connection | None = None
        for key, value in pairs:
            self[key] = value

    @staticmethod
    def of(keys: Iterable[str]) -> "Index[bool]":
        """Like `set`."""
        return Index((key, True) for key in keys)

    def __setitem__(self, key: str, value: T) -> None:
        if self._file:
            upsert = "INSERT INTO t VALUES (?, ?) ON CONFLICT (k) DO UPDATE SET v = excluded.v"
            self._file.execute(upsert, (_raw(key), _packed(value)))
            return
        self._held[key] = value
        if len(self._held) > HELD:
            self._file = sqlite3.connect("", check_same_thread=False)
            weakref.finalize(self, self._file.close)
            self._file.executescript("PRAGMA journal_mode = OFF; CREATE TABLE t (k UNIQUE, v)")
            held, self._held = self._held, {}
            self.update(held)

    def __getitem__(self, key: str) -> T:
        if not self._file:
            return self._held[key]
        if row := self._file.execute("SELECT v FROM t WHERE k = ?", (_raw(key),)).fetchone():
            return pickle.loads(row[0])
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        if not self._file or not isinstance(key, str):
            return key in self._held
        return bool(self._file.execute("SELECT 1 FROM t WHERE k = ?", (_raw(key),)).fetchone())

    def __delitem__(self, key: str) -> None:
        if not self._file:
            del self._held[key]
        elif not self._file.execute("DELETE FROM t WHERE k = ?", (_raw(key),)).rowcount:
            raise KeyError(key)

    def __len__(self) -> int:
        return (
            self._file.execute("SELECT count(*) FROM t").fetchone()[0]
            if self._file
            else len(self._held)
        )

    def __bool__(self) -> bool:
        return next(iter(self), None) is not None

    def __iter__(self) -> Iterator[str]:
        if not self._file:
            yield from self._held
            return
        for (key,) in self._file.execute("SELECT k FROM t ORDER BY rowid"):
            yield key.decode(errors="surrogatepass")

    def values(self) -> Iterator[T]:  # type: ignore[override]
        if not self._file:
            yield from self._held.values()
            return
        for (value,) in self._file.execute("SELECT v FROM t ORDER BY rowid"):
            yield pickle.loads(value)

    def items(self) -> Iterator[tuple[str, T]]:  # type: ignore[override]
        return zip(self, self.values(), strict=True)


def _raw(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
