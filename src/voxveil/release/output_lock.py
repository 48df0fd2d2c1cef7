"""Mutual exclusion between work directories that write to one output directory."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from voxveil import buckets
from voxveil.errors import InputError
from voxveil.release.destination import LOCK_FILE


def lock_output(output_directory: Path, owner_id: str) -> contextlib.AbstractContextManager[None]:
    """`owner_id` identifies the work directory, which the caller must have locked."""
    if buckets.is_remote(output_directory):
        return _lock_prefix(output_directory, owner_id.encode())
    return _lock_parent(output_directory)


@contextlib.contextmanager
def _lock_parent(output_directory: Path) -> Iterator[None]:
    """Block until the lock is free. Publishing replaces the inode of `output_directory` itself."""
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(output_directory.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _lock_prefix(output_directory: Path, owner_id: bytes) -> Iterator[None]:
    """The lock never expires. After a kill, its owner acquires it again without waiting."""
    path = output_directory / LOCK_FILE
    try:
        buckets.put(path, owner_id, only_if_absent=True)
    except FileExistsError:
        holder_id = None
        with contextlib.suppress(FileNotFoundError):  # its holder has just released it
            holder_id = path.read_bytes()
        if holder_id != owner_id:
            raise InputError(
                f"A run of another work folder is writing to {output_directory}. Wait for it to "
                f"end; if it was killed, run it again or delete {path}."
            ) from None
    try:
        yield
    finally:
        buckets.delete(output_directory, [LOCK_FILE])
