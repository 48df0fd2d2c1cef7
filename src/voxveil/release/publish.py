"""Building a release beside its place on a disk, and moving it there in one step."""

import functools
import operator
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from voxveil.errors import InputError
from voxveil.release.destination import (
    CHECKSUMS_FILE,
    inspect_destination,
    read_destination,
    write_checksums,
)
from voxveil.spools import Index, batches
from voxveil.storage import file_sha256, flush_to_disk, statuses_under, swap_folders

Text = tuple[str, Callable[[IO[bytes]], object]]  # a path, and what writes the file

_SECOND = 10**9
_MOST_THREADS, _TASKS_AT_ONCE = 8, 128


@dataclass(frozen=True)
class Audio:
    """A clip to publish. It is read only if the old release does not hold it already."""

    path: str
    sha256: str
    read: Callable[[], bytes]


def publish(out: Path, texts: Iterable[Text], audio: Iterable[Audio], key_id: str) -> None:
    """Afterwards `out` holds exactly these and their checksums, or else what it held before."""
    building = clear_leftovers(out, key_id)
    was_vacant = not (out / CHECKSUMS_FILE).exists()
    try:
        checksums = write_texts(building, texts)
        _place_audio(building, out, audio, checksums)
        with _created(building / CHECKSUMS_FILE) as file:
            write_checksums(file, checksums.items())
        flush_to_disk(building)
        if out.exists():
            shutil.copymode(out, building)
        if inspect_destination(out) is None:
            building.replace(out)
        elif was_vacant:  # `lock_output` does not exclude the other clients of an NFS server
            raise InputError(f"Another run has just published {out}. Name another output folder.")
        elif not swap_folders(building, out):
            _replace_in_two_steps(building, out)
    finally:
        shutil.rmtree(building, ignore_errors=True)


def clear_leftovers(out: Path, key_id: str) -> Path:
    """Of a publishing that was killed. Gives the folder to build in."""
    building = out.with_name(f".{out.name}.{key_id}.partial")
    previous = building.with_suffix(".previous")
    if previous.exists() and not out.exists():
        previous.rename(out)
    for leftover in (building, previous):
        shutil.rmtree(leftover, ignore_errors=True)
    return building


def write_texts(folder: Path, texts: Iterable[Text]) -> Index[str]:
    """Gives their checksums."""
    checksums: Index[str] = Index()
    for name, write in texts:
        with _created(folder / name) as file:
            write(file)
        checksums[name] = file_sha256(folder / name)
    return checksums


def _created(path: Path) -> IO[bytes]:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("xb")


def _place_audio(building: Path, out: Path, audio: Iterable[Audio], checksums: Index[str]) -> None:
    """All of it gets one time, or those of a speaker who joined later would stand out.

    That time stays as clips come and go, so that tools that sync by it send only the changes. It
    also shows which of the old files nobody has written to, and those are linked, not copied.
    """
    previous = read_destination(out)
    old: Mapping[str, str] = Index(previous.audio) if previous else {}
    times = Index((name, own.modified_ns) for name, own in statuses_under(out) if name in old)
    stamp = min(times.values(), default=0)
    if not previous or stamp % _SECOND or stamp >= previous.listed_ns:
        stamp, times = 0, Index()
    now, is_replacing = (int(time.time()) - 1) * _SECOND, False

    def place(clip: Audio, is_known: bool) -> None:
        path = building / clip.path
        if not (is_known and _link(out / clip.path, path)):
            with _created(path) as file:
                file.write(clip.read())
            os.utime(path, ns=(stamp or now, stamp or now))

    def placings() -> Iterator[Callable[[], None]]:
        nonlocal is_replacing
        for clip in audio:
            checksums[clip.path], before = clip.sha256, old.get(clip.path)
            is_replacing |= before not in (None, clip.sha256)
            is_known = before == clip.sha256 and times.get(clip.path) == stamp
            yield functools.partial(place, clip, is_known)

    in_threads(placings(), min(_MOST_THREADS, os.cpu_count() or 1))
    for name in checksums if is_replacing and stamp else ():
        os.utime(building / name, ns=(now, now))


def in_threads(
    tasks: Iterable[Callable[[], None]], threads: int, now_and_then: Callable[[], object] = int
) -> None:
    with ThreadPoolExecutor(threads) as pool:
        for some in batches(tasks, _TASKS_AT_ONCE):
            now_and_then()
            list(pool.map(operator.call, some))


def _link(source: Path, destination: Path) -> bool:
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # some file systems have no links
        return False
    return True


def _replace_in_two_steps(building: Path, out: Path) -> None:
    """For file systems with no exchange: `out` is absent for an instant, but never partial."""
    previous = building.with_suffix(".previous")
    out.rename(previous)
    try:
        building.rename(out)
    except BaseException:
        previous.rename(out)
        raise
    shutil.rmtree(previous)
