"""Reading the text files that users bring."""

import functools
from collections.abc import Iterator
from pathlib import Path

from voxveil.buckets import is_remote, local_copy
from voxveil.errors import InputError

MAX_BYTES = 8 << 30
MAX_LINE = 4 << 20  # characters; four hours of speech take a tenth of it


def check_size(path: Path, most: int = MAX_BYTES) -> None:
    if path.stat().st_size > most:
        size = f"{most >> 30} GB" if most >> 30 else f"{most >> 20} MB"
        raise InputError(f"{path} is over {size}, the most that is read. Is it the right file?")


def text_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold anything, with their numbers. U+2028 and its kin end no line."""
    check_size(path)
    if not is_remote(path) and not path.is_file():  # opening a FIFO would block
        raise InputError(f"{path} is not a regular file. Replace it with a text file.")
    try:
        with local_copy(path).open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(functools.partial(file.readline, MAX_LINE), ""), 1):
                if "\0" in line:
                    raise UnicodeError
                if len(line) == MAX_LINE:
                    raise InputError(f"{path}, line {number}: over {MAX_LINE:,} characters.")
                if line.strip():
                    yield number, line.removesuffix("\n")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
