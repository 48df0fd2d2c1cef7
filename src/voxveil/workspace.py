"""The private work folder: the key, the tables, the perturbations and the staged audio."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxveil import locks
from voxveil.errors import InputError
from voxveil.keys import Key
from voxveil.schemas.table import Row, Table
from voxveil.storage import is_file, write_atomically

FORMAT = 1
_MARKER = "voxveil-work.json"
_KEY = "key"


@dataclass(frozen=True)
class Workspace:
    root: Path
    key: Key
    confirm_held: Callable[[], None] = lambda: None  # raises if another run has taken it over

    def folder(self, table: Table[Any]) -> Path:
        return self.root / table.location

    def read(self, table: Table[Row], stage: str) -> Sequence[Row]:
        return table.read(self.folder(table), stage)

    def write(self, table: Table[Row], rows: Iterable[Row], stage: str) -> None:
        self.confirm_held()
        table.write(self.folder(table), rows, stage)

    def log(self, stage: str) -> Path:
        return self.root / "logs" / f"{stage}.log"


def read_marker(root: Path) -> dict[str, Any] | None:
    """None where there is no work folder yet. A folder that holds anything else is refused."""
    marker = root / _MARKER
    if not marker.exists():
        # A first run that was killed can leave a half-written file.
        if root.exists() and (
            is_file(root)
            or any(p.suffix != ".partial" and p.name != locks.FOLDER for p in root.iterdir())
        ):
            raise InputError(
                f"{root} is not a voxveil work folder. Give a new or empty one: --work."
            )
        return None
    fields = json.loads(marker.read_bytes())
    if fields["format"] > FORMAT:
        raise InputError(f"{root} was made by a later voxveil. Upgrade to use it.")
    return fields


@contextmanager
def open_workspace(root: Path, key_file: Path | None) -> Iterator[Workspace]:
    """Makes the folder on first use, and holds it against other runs."""
    supplied = Key.read(key_file) if key_file else None
    read_marker(root)
    with locks.held(root) as confirm_held:
        yield Workspace(root, _settle_key(root, supplied), confirm_held)


def look_at_workspace(root: Path, key_file: Path | None) -> Workspace:
    """Changes nothing. One that has no key yet gets one that is not kept."""
    return Workspace(
        root, _known_key(root, Key.read(key_file) if key_file else None) or Key.generate()
    )


def _known_key(root: Path, supplied: Key | None) -> Key | None:
    known = (read_marker(root) or {}).get("key_id")
    key = supplied or (Key.read(root / _KEY) if (root / _KEY).exists() else None)
    if known and (key is None or key.public_id != known):
        raise InputError(
            f"{root} belongs to {'another key' if key else 'a key that it does not hold'}. "
            "Give that key with --key, or start a new work folder with --work."
        )
    return key


def _settle_key(root: Path, supplied: Key | None) -> Key:
    """A work folder keeps its first key for good. One that the user supplies is not copied."""
    key = _known_key(root, supplied)
    if key and (read_marker(root) or {}).get("key_id"):
        return key
    _write_marker(root, None)
    if key is None:
        key = Key.generate()
        key.write(root / _KEY)
    _write_marker(root, key.public_id)
    return key


def _write_marker(root: Path, key_id: str | None) -> None:
    fields = {"format": FORMAT, "key_id": key_id}
    write_atomically(root / _MARKER, json.dumps(fields).encode(), durable=True)
