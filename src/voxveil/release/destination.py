"""What lies where a release is to go."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from voxveil.buckets import is_remote, local_copy
from voxveil.errors import InputError, some_of
from voxveil.release.description import DESCRIPTION_FILE, FORMAT
from voxveil.spools import Index
from voxveil.storage import file_sha256, file_status, files_under, statuses_under

CHECKSUMS_FILE = "SHA256SUMS"
MANIFEST_FILE = "manifest.parquet"
AUDIO_SUFFIXES = (".flac", ".wav")
# In a bucket, while a release is put in place: its description, and then each file that is
# voxveil's, with its checksum if that is certain.
JOURNAL_FILE = ".voxveil-unfinished"
UNCERTAIN = "0" * 64
LOCK_FILE = ".voxveil-lock"  # in a bucket, while a work directory writes there

_LITTER = {".DS_Store", "Thumbs.db", JOURNAL_FILE, LOCK_FILE}


@dataclass(frozen=True)
class Existing:
    description: dict[str, Any]
    checksums: Index[str]  # by path
    listed_ns: int  # when they were written
    is_whole: bool

    @property
    def has_all_its_audio(self) -> bool:
        """Even if it is not whole: a publishing that only took clips out may have been stopped."""
        return self.is_whole or sum(1 for _ in self.audio) == self.description["released"]

    @property
    def audio(self) -> Iterator[tuple[str, str]]:
        for name, sha256 in self.checksums.items():
            if name.endswith(AUDIO_SUFFIXES) and sha256 != UNCERTAIN:
                yield name, sha256


def read_checksums(file: IO[str]) -> Index[str]:
    return Index(
        (name, sha256) for sha256, name in (line.rstrip("\n").split("  ", 1) for line in file)
    )


def write_checksums(file: IO[bytes], checksums: Iterable[tuple[str, str]]) -> None:
    file.writelines(f"{sha256}  {name}\n".encode() for name, sha256 in checksums)


def is_litter(name: str) -> bool:
    return (own := name.rpartition("/")[2]) in _LITTER or own.startswith("._")


def inspect_destination(out: Path) -> Existing | None:
    """The release at `out`, if there is one.

    Raises unless replacing `out` would lose nothing that voxveil did not put there.
    """
    if (found := read_destination(out)) and (foreign := some_of(_foreign(out, found))):
        raise InputError(
            f"Replacing {out} would lose files that were added or edited since voxveil made it: "
            f"{foreign}. Move them out of it first."
        )
    return found


def read_destination(out: Path) -> Existing | None:
    """What the release at `out` says of itself."""
    if _is_vacant(out):
        return None
    is_whole = not is_remote(out) or (out / CHECKSUMS_FILE).exists()
    path = out / (CHECKSUMS_FILE if is_whole else JOURNAL_FILE)
    try:
        with local_copy(path).open(encoding="utf-8") as file:
            about = (out / DESCRIPTION_FILE).read_bytes() if is_whole else file.readline()
            found = Existing(
                json.loads(about), read_checksums(file), file_status(path).modified_ns, is_whole
            )
        later, _ = found.description["format"] > FORMAT, found.description["voxveil"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{out} exists and is not a voxveil release, so it is left as it is. "
            "Name a new or empty folder."
        ) from None
    if later:
        raise InputError(f"{out} was made by a later voxveil. Upgrade to update it.")
    return found


def _is_vacant(out: Path) -> bool:
    if is_remote(out):
        return all(name == LOCK_FILE for name in files_under(out, hidden=True))
    if os.path.ismount(out):
        raise InputError(f"{out} is a mount point, which cannot be replaced. Name a folder in it.")
    parent = next(folder for folder in out.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot make {out}: {parent} is not a folder that you can write to.")
    return not out.exists() or (out.is_dir() and not any(out.iterdir()))


def _foreign(out: Path, found: Existing) -> Iterator[str]:
    """People edit cards and transcripts. Reading all the audio too would cost as much as a run."""
    for name, status in statuses_under(out):
        if name == CHECKSUMS_FILE or is_litter(name):
            continue
        sha256 = found.checksums.get(name)
        may_be_edited = not is_remote(out) or status.modified_ns > found.listed_ns
        if not sha256 or (
            may_be_edited
            and not name.endswith(AUDIO_SUFFIXES)
            and sha256 not in (UNCERTAIN, file_sha256(out / name))
        ):
            yield name
