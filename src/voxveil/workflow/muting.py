"""Muting the overlap with a withdrawn turn in treated audio.

The other samples keep their values, so a muted copy is not a second treatment of its clip, and
muting needs no corpus and no model. It is idempotent, and the order of intervals does not matter.
"""

import contextlib
import hashlib
import io
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import soundfile

from voxveil.audio import SAMPLE_RATE
from voxveil.release.withdrawals import Overlap
from voxveil.schemas.tables import MUTED_COPIES, WITHDRAWN, MutedCopy, StagedClip
from voxveil.spools import Index
from voxveil.storage import remove, write_atomically
from voxveil.workspace import Workspace

Staged = TypeVar("Staged", bound=StagedClip)

_STAGE = "withdraw"
_MARGIN_S = 0.05  # frame-based methods spread a sound over adjacent frames


def load_unmuted_checksums(workspace: Workspace) -> Index[str]:
    """Map the checksum of each muted copy to the one under which `published` lists its clip."""
    return Index((row.sha256, row.unmuted_sha256) for row in workspace.read(MUTED_COPIES, _STAGE))


def mute_intervals(encoded: bytes, intervals_s: Iterable[tuple[float, float]]) -> bytes:
    """Return the 16-bit WAV or FLAC file `encoded` with zeros in `intervals_s`."""
    with soundfile.SoundFile(io.BytesIO(encoded)) as file:
        samples, container = file.read(dtype="int16"), file.format
    for start_s, end_s in intervals_s:
        start_index = max(0, math.floor((start_s - _MARGIN_S) * SAMPLE_RATE))
        samples[start_index : math.ceil((end_s + _MARGIN_S) * SAMPLE_RATE)] = 0
    soundfile.write(output := io.BytesIO(), samples, SAMPLE_RATE, "PCM_16", format=container)
    return output.getvalue()


class MutedCopyStore:
    """Temporary muted copies. Call `save_checksums` before any of them replaces a file."""

    def __init__(self, workspace: Workspace, directory: Path) -> None:
        self._workspace, self._directory = workspace, directory
        self.unmuted_checksums = load_unmuted_checksums(workspace)
        self._saved_count = len(self.unmuted_checksums)

    def get_path(self, sha256: str) -> Path:
        return self._directory / sha256

    def create_copy(self, paths: Sequence[Path], sha256: str, overlap: Overlap) -> str | None:
        """Mute the first of `paths` that holds the clip `sha256`, and return the new checksum.

        Return None if every path is missing or damaged.
        """
        unmuted_sha256 = self.unmuted_checksums.get(sha256, sha256)
        for path in paths:
            try:
                encoded = path.read_bytes()
            except FileNotFoundError:
                continue
            file_sha256 = hashlib.sha256(encoded).hexdigest()
            if self.unmuted_checksums.get(file_sha256, file_sha256) == unmuted_sha256:
                muted = mute_intervals(encoded, overlap.intervals_s)
                if (muted_sha256 := hashlib.sha256(muted).hexdigest()) != unmuted_sha256:
                    self.unmuted_checksums[muted_sha256] = unmuted_sha256
                self.get_path(muted_sha256).write_bytes(muted)
                return muted_sha256
        return None

    def save_checksums(self) -> None:
        if len(self.unmuted_checksums) > self._saved_count:
            rows = (MutedCopy(*pair) for pair in self.unmuted_checksums.items())
            self._workspace.write(MUTED_COPIES, rows, _STAGE)


@contextlib.contextmanager
def open_muted_copies(workspace: Workspace) -> Iterator[MutedCopyStore]:
    with tempfile.TemporaryDirectory() as directory:
        yield MutedCopyStore(workspace, Path(directory))


def mute_staged_audio(
    workspace: Workspace, rows: Mapping[str, Staged], overlaps: Mapping[str, Overlap]
) -> Index[Staged]:
    """Remove `overlaps` from the staged files, and return the changed `rows`, all by staged path.

    A file that cannot be muted is deleted, and its row gets the reason `WITHDRAWN`. A damaged
    file is deleted, so that the next run makes it again.
    """
    changed_rows: Index[Staged] = Index()
    excluded: dict[str, Any] = {"sha256": None, "duration_s": None, "status": "dropped"}
    if not overlaps:
        return changed_rows
    with open_muted_copies(workspace) as copies:
        for staged_path, overlap in overlaps.items():
            row, path = rows.get(staged_path), workspace.root / staged_path
            if row is None or row.sha256 is None or row.duration_s is None:
                remove(path)
            elif overlap.requires_removal(row.duration_s):
                remove(path)
                changed_rows[staged_path] = replace(row, **excluded, reason=WITHDRAWN)
            elif overlap.is_aligned(row.duration_s):
                if not (sha256 := copies.create_copy([path], row.sha256, overlap)):
                    remove(path)
                elif sha256 != row.sha256:
                    changed_rows[staged_path] = replace(row, sha256=sha256)
        copies.save_checksums()
        for staged_path, row in changed_rows.items():
            if row.sha256:
                encoded = copies.get_path(row.sha256).read_bytes()
                write_atomically(workspace.root / staged_path, encoded, durable=True)
    return changed_rows
