"""Files that appear whole or not at all, on a disk or in a bucket, and names for content."""

import contextlib
import ctypes
import errno
import hashlib
import json
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from voxveil import buckets
from voxveil.buckets import Status, is_remote, local_copy
from voxveil.spools import Index, ordered

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextlib.contextmanager
def writing(path: Path, *, durable: bool = False) -> Iterator[IO[bytes]]:
    """A private file that gets its name once it is whole. `durable` survives a power cut."""
    if is_remote(path):
        with tempfile.NamedTemporaryFile() as copy:
            yield copy
            copy.flush()
            buckets.upload(Path(copy.name), path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    if is_remote(path):
        return buckets.put(path, data)
    with writing(path, durable=durable) as file:
        file.write(data)
    return None


def remove(path: Path) -> None:
    """A file or a folder, if it is there."""
    if is_remote(path):
        buckets.delete(path, files_under(path, hidden=True))
        buckets.delete(path.parent, [path.name])
    elif path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_files(folder: Path, names: Iterable[str]) -> None:
    if is_remote(folder):
        buckets.delete(folder, names)
    else:
        for name in names:
            (folder / name).unlink(missing_ok=True)


def swap_folders(first: Path, second: Path) -> bool:
    """Exchange two folders in one step. False where the file system cannot."""
    renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if renameat2 is None:
        return False
    if renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0:
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
        return False
    raise OSError(code, os.strerror(code), str(second))


def flush_to_disk(folder: Path) -> None:
    """All that was written to its file system: far faster than a flush for each file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(descriptor)


def files_under(root: Path, *, hidden: bool = False, missing_ok: bool = False) -> Iterator[str]:
    """Relative paths of the files under a folder, in order. Links are followed, loops are not."""

    def walk(folder: str, prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
        real = os.path.realpath(folder)
        if real in ancestors:
            return
        with os.scandir(folder) as scan:
            entries = ordered((entry.name, entry.is_dir()) for entry in scan)
        for name, is_folder in entries:
            if name.startswith(".") and not hidden:
                continue
            if is_folder:
                yield from walk(f"{folder}/{name}", f"{prefix}{name}/", ancestors | {real})
            else:
                yield prefix + name

    if is_remote(root):
        return (name for name, _ in buckets.objects(root) if hidden or "/." not in f"/{name}")
    return iter(()) if missing_ok and not root.is_dir() else walk(str(root), "", frozenset())


def statuses_under(root: Path) -> Iterator[tuple[str, Status]]:
    """Of every file under a folder, if there is one."""
    if is_remote(root):
        yield from buckets.objects(root)
        return
    for name in files_under(root, hidden=True, missing_ok=True):
        with contextlib.suppress(FileNotFoundError):
            yield name, _on_disk(f"{root}/{name}")


def file_status(path: Path) -> Status:
    """What is no plain file has the size 0."""
    return buckets.status(path) if is_remote(path) else _on_disk(path)


def _on_disk(path: Path | str) -> Status:
    own = os.stat(path)  # noqa: PTH116
    # The third shows a write that puts the old modification time back.
    stamp = f"{own.st_size}:{own.st_mtime_ns}:{own.st_ctime_ns}"
    return Status(own.st_size * stat.S_ISREG(own.st_mode), own.st_mtime_ns, stamp)


def is_file(path: Path) -> bool:
    """fsspec's own would take any failed request for a no."""
    if not is_remote(path):
        return os.path.isfile(path)
    try:
        return bool(buckets.status(path).stamp)
    except FileNotFoundError:
        return False


def is_folder(path: Path) -> bool:
    """fsspec's own would list all of it."""
    return any(buckets.objects(path)) if is_remote(path) else path.is_dir()


class Statuses:
    """`file_status` for many files. A bucket is asked once for each folder, not for each file."""

    def __init__(self) -> None:
        self._found: Index[Status] = Index()
        self._listed: Index[bool] = Index()

    def __call__(self, path: Path | str) -> Status:
        if not is_remote(path):
            return _on_disk(path)
        if (folder := str(path).rpartition("/")[0]) not in self._listed:
            self._listed[folder] = True
            for name, status in buckets.objects(buckets.as_path(folder), deep=False):
                self._found[f"{folder}/{name}"] = status
        if str(path) not in self._found:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
        return self._found[str(path)]


def file_sha256(path: Path) -> str:
    with local_copy(path).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*inputs: object) -> str:
    """Names a result by the JSON values that decide it."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:32]
