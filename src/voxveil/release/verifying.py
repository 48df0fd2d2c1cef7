"""`verify`: what a recipient can check of a release, with no key and no work folder."""

import hashlib
import io
import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import soundfile

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.encoding import is_bare
from voxveil.buckets import check_reachable, is_remote, local_copy
from voxveil.corpora import LAYOUTS
from voxveil.errors import InputError, VoxveilError, some_of
from voxveil.progress import progress_bar
from voxveil.release.card import CARD_FILE
from voxveil.release.contents import Release
from voxveil.release.description import DESCRIPTION_FILE, FORMAT
from voxveil.release.destination import (
    AUDIO_SUFFIXES,
    CHECKSUMS_FILE,
    JOURNAL_FILE,
    MANIFEST_FILE,
    is_litter,
    read_checksums,
)
from voxveil.spools import Index, batches, spool
from voxveil.storage import file_sha256, statuses_under
from voxveil.validation import AnyPath, Place, Validated, Workers

_FILES_AT_ONCE = 256
_OWN_FILES = (DESCRIPTION_FILE, CARD_FILE, MANIFEST_FILE)


class _Options(Validated):
    out: Place
    workers: Workers


@dataclass(frozen=True)
class Verified:
    out: Path
    files: int
    clips: int
    hours: float
    method: str
    audited: bool
    checksums_sha256: str  # it stands for the whole release


@dataclass(frozen=True, slots=True)
class _File:
    sha256: str
    frames: int | None  # None unless it is audio in a release's form


def verify(out: AnyPath, **options: Any) -> Verified:
    """Raises VoxveilError, naming what is wrong, unless the release is whole and consistent."""
    given = _Options.parse({"out": out, **options})
    out = given.out
    if is_remote(out):
        check_reachable(out)
    if not any((out / name).exists() for name in (DESCRIPTION_FILE, CHECKSUMS_FILE, JOURNAL_FILE)):
        raise InputError(f"{out} is not a voxveil release: it has no {DESCRIPTION_FILE}.")
    try:
        with local_copy(out / CHECKSUMS_FILE).open(encoding="utf-8") as file:
            checksums = read_checksums(file)
    except (FileNotFoundError, ValueError):
        raise _failure(out, [f"{CHECKSUMS_FILE} is missing or unreadable"]) from None
    # Only what lies in the folder is read, whatever paths the list holds.
    sizes = Index((name, status.size) for name, status in statuses_under(out))
    files = _examined(out, spool(name for name in sizes if name in checksums), sizes, given.workers)
    groups = {
        "missing": itertools.chain(
            (name for name in checksums if name not in files),
            (n for n in _OWN_FILES if n not in checksums),
        ),
        "changed": (name for name, file in files.items() if file.sha256 != checksums[name]),
        "not part of it": (
            n for n in sizes if n not in checksums and n != CHECKSUMS_FILE and not is_litter(n)
        ),
    }
    if faults := [
        f"{fault}: {some}" for fault, group in groups.items() if (some := some_of(group))
    ]:
        raise _failure(out, faults)
    try:
        fields = json.loads((out / DESCRIPTION_FILE).read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"{out} was made by a later voxveil. Upgrade to verify it.")
        release = Release.read(out, fields)
        faults = [*_wrong_counts(release), *_wrong_audio(release, files), *_unlike(release, out)]
        faults = faults or list(_strays(release, out, files))
    except (ValueError, KeyError, TypeError):
        faults = [f"{DESCRIPTION_FILE} is not as voxveil writes it"]
    if faults:
        raise _failure(out, faults)
    about, digest = release.description, file_sha256(out / CHECKSUMS_FILE)
    return Verified(
        out, len(files), about.released, about.hours, about.method, bool(about.audit),
        digest,
    )  # fmt: skip


def _failure(out: Path, faults: list[str]) -> VoxveilError:
    return VoxveilError(
        f"{out} FAILED verification; {'; '.join(faults)}.\n"
        "Get a fresh copy. Its publisher deletes the damaged audio, and runs the job again."
    )


def _examined(
    out: Path, names: Sequence[str], sizes: Mapping[str, int], workers: int
) -> Index[_File]:
    files: Index[_File] = Index()
    with ThreadPoolExecutor(workers) as pool, progress_bar("verify", len(names), "files") as bar:
        for some in batches(names, _FILES_AT_ONCE):
            found = pool.map(_examine, [out / name for name in some], [sizes[n] for n in some])
            files.update(zip(some, found, strict=True))
            bar.update(len(some))
    return files


def _examine(path: Path, size: int) -> _File:
    """What has no size may be a pipe or a device, and is not opened."""
    if size and path.suffix not in AUDIO_SUFFIXES and not is_remote(path):
        return _File(file_sha256(path), None)
    data, frames = path.read_bytes() if size else b"", None
    if path.suffix in AUDIO_SUFFIXES and is_bare(data):
        try:
            with soundfile.SoundFile(io.BytesIO(data)) as file:
                if (file.samplerate, file.channels, file.subtype) == (SAMPLE_RATE, 1, "PCM_16"):
                    frames = file.frames
        except soundfile.SoundFileError:
            frames = None
    return _File(hashlib.sha256(data).hexdigest(), frames)


def _wrong_counts(release: Release) -> Iterator[str]:
    about, clips = release.description, release.clips
    speakers = len(Index.of(clip.speaker_id for clip in clips))
    agreements = {
        "clips": about.released == len(clips),
        "clips found": about.found == about.released + about.dropped + about.withdrawn,
        "hours": math.isclose(about.hours, sum(c.duration_s for c in clips) / 3600, abs_tol=1e-3),
        "speakers": speakers == (about.speakers if about.linked else len(clips)),
    }
    yield from (f"the count of {name} is wrong" for name, ok in agreements.items() if not ok)


def _wrong_audio(release: Release, files: Mapping[str, _File]) -> Iterator[str]:
    listed = Index(
        (c.path, _File(c.sha256, round(c.duration_s * SAMPLE_RATE))) for c in release.clips
    )
    unlisted = (name for name in files if name.endswith(AUDIO_SUFFIXES) and name not in listed)
    unlike = (name for name, file in listed.items() if files.get(name) != file)
    if wrong := some_of(itertools.chain(unlisted, unlike)):
        yield f"not the untagged audio that {MANIFEST_FILE} describes: {wrong}"


def _strays(release: Release, out: Path, files: Iterable[str]) -> Iterator[str]:
    layout = LAYOUTS[release.description.layout]
    listings = layout.listings(out, release.clips, release.details) if release.clips else ()
    ours = Index.of(listing.path for listing in listings)
    names = (
        n for n in files if n not in ours and n not in _OWN_FILES and not n.endswith(AUDIO_SUFFIXES)
    )
    if release.clips and (strays := some_of(names)):
        yield f"not what voxveil writes: {strays}"


def _unlike(release: Release, out: Path) -> Iterator[str]:
    """Loaders read the layout's own tables, so those must agree with the manifest."""
    if not release.clips or release.description.layout == "file":
        return
    left = Index(
        (str(out / c.path), [c.speaker_id, *(c.text or "").split()]) for c in release.clips
    )
    listed = LAYOUTS[release.description.layout].list_clips(out, ())
    unlike = (
        clip.file
        for clip in listed
        if left.pop(clip.file, None) != [clip.speaker_id, *(clip.text or "").split()]
    )
    if wrong := some_of(itertools.chain(unlike, left)):
        yield f"its tables and {MANIFEST_FILE} disagree on {wrong}"
