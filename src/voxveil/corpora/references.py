"""How a table or a Kaldi directory points at audio: by a path, times and a channel."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from voxveil.audio.sources import Span
from voxveil.buckets import SCHEME, as_path, is_remote
from voxveil.corpora.unicode_forms import PathResolver
from voxveil.errors import InputError
from voxveil.storage import is_file

_PATHS_TRIED = 50
_LATEST_SECONDS = 1e7
_SIDES = {"a": 0, "l": 0, "left": 0, "b": 1, "r": 1, "right": 1}
_CLOCK = re.compile(r"(?:(\d+):)?([0-5]?\d):([0-5]\d(?:\.\d*)?)")


def folder_of(paths: Iterable[str], candidates: Sequence[Path], origin: Path) -> Path:
    """The one of `candidates` that relative paths start from."""
    if (candidates[0] / "SHA256SUMS").exists():  # a release holds all its own audio
        return candidates[0]
    tried = list(
        itertools.islice((p for p in paths if not p.startswith(("/", "~", SCHEME))), _PATHS_TRIED)
    )
    resolver = PathResolver()
    found = {
        folder: sum(is_file(resolver.resolve_path(located(folder, path))) for path in tried)
        for folder in dict.fromkeys(folder.resolve() for folder in candidates)
    }
    best, *others = sorted(found, key=lambda folder: -found[folder])
    for other in (other for other in others if found[other] == found[best] > 0):
        if any(located(best, path).resolve() != located(other, path).resolve() for path in tried):
            raise InputError(
                f"The paths in {origin} could start from {best} or {other}. Write them in full."
            )
    return best


def located(folder: Path, path: str) -> Path:
    """A table that was made on Windows has backslashes."""
    path = os.path.expanduser(path.replace("\\", "/"))  # noqa: PTH111 (Path's may raise)
    if path.startswith(("/", SCHEME)):
        return as_path(path)
    return (folder / path).resolve() if is_remote(folder) else folder / path


def read_seconds(text: str, where: str, *, decimal_comma: bool = False) -> float | None:
    """None for an empty cell."""
    if not text:
        return None
    number = text
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+\.\d+", text):
        number = text.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}([.\s]\d{3})+,\d+", text):
        number = re.sub(r"[.\s]", "", text).replace(",", ".")
    elif decimal_comma or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):  # that may be thousands
        number = text.replace(",", ".")
    try:
        parts = clock.groups("0") if (clock := _CLOCK.fullmatch(number)) else ("0", "0", number)
        seconds = 3600 * float(parts[0]) + 60 * float(parts[1]) + float(parts[2])
    except ValueError:
        seconds = math.nan
    if not (0 <= seconds <= _LATEST_SECONDS or seconds == -1):
        raise InputError(f"{where}: {text!r} is not a time. Give seconds, as in 1234.5")
    return seconds


def read_span(start: float | None, end: float | None, channel: str, where: str) -> Span:
    """An end of -1 is the file's."""
    start, end = start or 0.0, None if end == -1 else end
    if start < 0 or (end is not None and end < start):
        raise InputError(f"{where}: the clip must start at 0 or later, and before it ends.")
    if number := re.fullmatch(r"(\d{1,4})(\.0+)?", channel):
        return Span(start, end, int(number[1]))
    if channel and channel.lower() not in _SIDES:
        raise InputError(f"{where}: {channel!r} is not a channel. Give 0 or left, 1 or right.")
    return Span(start, end, _SIDES.get(channel.lower()))
