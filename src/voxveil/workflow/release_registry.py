"""`W/releases.json`: every output directory that a work directory has published to."""

import contextlib
import dataclasses
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from voxveil.buckets import as_path, is_remote
from voxveil.errors import InputError
from voxveil.release.description import DESCRIPTION_FILE
from voxveil.release.destination import read_destination
from voxveil.schemas.tables import PUBLISHED
from voxveil.spools import Index
from voxveil.storage import files_under, fingerprint, is_file, write_atomically
from voxveil.workflow.muting import load_unmuted_checksums
from voxveil.workspace import Workspace, read_marker

FORMAT = 1
REGISTRY_FILE = "releases.json"

_LAST_RELEASE_FILE = "runs/last-release.json"  # all that 0.4.0 recorded
_WORK_SUFFIX = ".work"


@dataclass(frozen=True)
class ReleaseRecord:
    out: str
    work: str  # the path of the work directory when it published to `out`
    withdrawals_sha256: str | None = None  # of the last withdrawals.csv that was applied to `out`


class ReleaseRegistry:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._path = workspace, workspace.root / REGISTRY_FILE
        self._saved = self._path.read_bytes() if is_file(self._path) else b""
        if self._saved:
            fields = json.loads(self._saved)
            if fields["format"] > FORMAT:
                raise InputError(f"{self._path} was made by a later voxveil. Upgrade to use it.")
            self._id, self.is_complete = fields["id"], fields["complete"]
            records = [ReleaseRecord(**record) for record in fields["releases"]]
        else:
            self._id = secrets.token_hex(16)
            self.is_complete = not any(files_under(workspace.folder(PUBLISHED), missing_ok=True))
            records = [] if self.is_complete else self._read_last_release()
        self.records = {record.out: record for record in records}
        for record in records:
            self._follow_relocation(record)

    def get_owner_id(self) -> str:
        """Return the id for `lock_output`. A copy of the work directory has another one."""
        self.save()
        return fingerprint(self._id, str(self._workspace.root))

    def add_release(self, output_directory: Path, withdrawals_sha256: str | None = None) -> None:
        record = ReleaseRecord(str(output_directory), str(self._workspace.root), withdrawals_sha256)
        self.records[record.out] = record

    def belongs_to_original(self, record: ReleaseRecord) -> bool:
        """Whether this work directory is a copy, and the one that published `record` exists."""
        if record.work == str(self._workspace.root):
            return False
        with contextlib.suppress(InputError):  # `record.work` now holds something else
            marker = read_marker(as_path(record.work)) or {}
            return marker.get("key_id") == self._workspace.key.public_id
        return False

    def discover_releases(self, output_directory: Path) -> None:
        """Add 0.4.0's releases that are local siblings of a known one or of the work directory."""
        if self.is_complete:
            return
        root = self._workspace.root
        known = (as_path(r.out) for r in self.records.values() if not self.belongs_to_original(r))
        parents = {path.parent for path in (output_directory, root, *known) if not is_remote(path)}
        candidates = [
            path
            for parent in sorted(parents)
            for path in sorted(own.parent for own in parent.glob(f"[!.]*/{DESCRIPTION_FILE}"))
            if str(path.resolve()) not in self.records
            and (
                (default_work := Path(f"{path}{_WORK_SUFFIX}")) == root or not default_work.exists()
            )
        ]
        for path in self._filter_own_releases(candidates) if candidates else ():
            self.add_release(path.resolve())

    def save(self) -> None:
        fields = {
            "format": FORMAT,
            "id": self._id,
            "complete": self.is_complete,
            "releases": [dataclasses.asdict(record) for record in self.records.values()],
        }
        if (encoded := json.dumps(fields, indent=2).encode()) != self._saved:
            self._workspace.confirm_held()
            write_atomically(self._path, encoded, durable=True)
            self._saved = encoded

    def _read_last_release(self) -> list[ReleaseRecord]:
        if not is_file(path := self._workspace.root / _LAST_RELEASE_FILE):
            return []
        summary = json.loads(path.read_bytes())["summary"]
        return [ReleaseRecord(summary["out"], summary["work"])]

    def _follow_relocation(self, record: ReleaseRecord) -> None:
        """Add a release that was moved or copied together with the work directory."""
        root, paths = self._workspace.root, (record.out, record.work)
        if record.work == str(root) or any(map(is_remote, (root, *paths))):
            return
        relocated = (root / os.path.relpath(*paths)).resolve()
        if is_file(relocated / DESCRIPTION_FILE):
            if not is_file(Path(record.out) / DESCRIPTION_FILE):
                del self.records[record.out]
            if str(relocated) == record.out or str(relocated) not in self.records:
                self.add_release(relocated)

    def _filter_own_releases(self, candidates: list[Path]) -> Iterator[Path]:
        """Work directories can share a key, so the audio must be in `published` too."""
        published = Index.of(copy.sha256 for copy in self._workspace.read(PUBLISHED, "withdraw"))
        unmuted = load_unmuted_checksums(self._workspace)
        for path in candidates:
            try:
                release = read_destination(path)
            except (InputError, PermissionError):  # not a release that this user can replace
                continue
            if (
                release
                and release.description.get("key_id") == self._workspace.key.public_id
                and all(unmuted.get(sha256, sha256) in published for _, sha256 in release.audio)
            ):
                yield path
