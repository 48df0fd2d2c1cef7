"""One function from a row of one table to a row of another: all that a pipeline runs."""

import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from voxveil.buckets import is_remote, put
from voxveil.schemas.table import Table

Input = TypeVar("Input")
Output = TypeVar("Output")

CRASHED = "it crashed its worker three times"

_ONE_AT_A_TIME = threading.Lock()  # a worker's models and cloners are not safe between threads
_CACHES: list[Any] = []


@dataclass(frozen=True)
class Step(Generic[Input, Output]):
    stage: str
    reads: Table[Input]
    writes: Table[Output]
    function: Callable[..., Output]  # of a row and the work folder
    unit: str = "clips"
    # The result for a row that kills its worker, given the reason. Without it, the run ends.
    dropped: Callable[[Input, str], Output] | None = None
    prefers_gpu: bool = False

    def given(self, **arguments: Any) -> Self:
        """With further arguments for the function, the same for every row."""
        return dataclasses.replace(self, function=functools.partial(self.function, **arguments))

    def process_shard(self, shard: Path, work: Path, traced: bool) -> str:
        """Writes the shard's results whole or not at all, under the shard's own name.

        If it is `traced`, a note beside it says which row was in hand when its worker died.
        """
        if self.result_path(shard, work).exists():  # a runner may repeat what a lost worker did
            return shard.name
        with _ONE_AT_A_TIME, _notes(shard.with_suffix(".row"), traced) as note:
            for cache in _CACHES:
                cache.cache_clear()
            results = []
            for number, row in enumerate(self.reads.read_part(shard, self.stage)):
                note(b"%d" % number)
                results.append(self.function(row, work))
        self.writes.write_part(self.result_path(shard, work), results, self.stage)
        return shard.name

    def result_path(self, shard: Path, work: Path) -> Path:
        return work / self.writes.location / shard.name


def last_row_begun(shard: Path) -> int | None:
    note = shard.with_suffix(".row")
    return int(digits) if note.exists() and (digits := note.read_bytes()) else None


def cached_for_a_shard(function: Callable[[Any], Output]) -> Callable[[Any], Output]:
    """For what goes by a file's path: a cluster's workers outlive the run, and files change."""
    _CACHES.append(cached := functools.lru_cache(maxsize=2)(function))
    return cached


@contextlib.contextmanager
def _notes(path: Path, traced: bool) -> Iterator[Callable[[bytes], object]]:
    if not traced:
        yield len
    elif is_remote(path):
        yield functools.partial(put, path)
    else:
        with path.open("wb") as file:
            yield lambda digits: os.pwrite(file.fileno(), digits, 0)
