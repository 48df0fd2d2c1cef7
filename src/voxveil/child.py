"""Running an engine in a process group of its own.

Ray and Beam take their safety settings from the environment, install signal handlers, start
processes, and can hang when one dies. In a child, none of that touches the caller, and whatever
way the run ends, the whole group ends with it.
"""

import contextlib
import errno
import io
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

from voxveil import nursery
from voxveil.buckets import is_remote, upload
from voxveil.errors import VoxveilError, one_line

_PROBE_BYTES = 1 << 20
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)


class ChildDiedError(VoxveilError):
    """The engine was killed or crashed, and left no message."""


class _LogFile(io.FileIO):
    """Discards what does not fit on the disk.

    Errors are logged before they are reported, by Beam's workers too. A failed write would lose
    the error, and the stage would hang or appear to crash.
    """

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _DISK_FULL_ERRNOS:
                raise
            return len(data)


def check_disk_space(*directories: Path) -> None:
    """Raise VoxveilError if a local directory takes no more data, by capacity or by quota."""
    for directory in (path for path in directories if not is_remote(path)):
        try:
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=directory) as file:
                file.write(os.urandom(_PROBE_BYTES))  # incompressible
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in _DISK_FULL_ERRNOS:
                raise
            raise VoxveilError(
                f"The disk that holds {directory} is full: {error.strerror}. Finished work is "
                "kept: free some space, and run the same command again."
            ) from None


def run_in_child(
    generator: str, arguments: tuple[Any, ...], log: Path, environment: Mapping[str, str] = {}
) -> Iterator[Any]:
    """Yields what the generator named "module:function" yields there. Its output goes to `log`.

    The child's current folder is private, and is removed afterwards.
    """
    group = None
    with _logging_to(log) as output, tempfile.TemporaryDirectory(prefix="vv") as scratch:
        try:
            group, ours = nursery.fork(_serve, output.fileno(), {**environment, "TMPDIR": scratch})
            ours.send((generator, arguments))
            while (message := ours.recv())[0] == "item":
                yield message[1]
        except (EOFError, ConnectionError):
            check_disk_space(log.parent, Path(scratch).parent)
            raise ChildDiedError(
                f"A worker of the {log.stem} stage died; it may have run out of memory. Finished "
                f"work is kept: run again, with fewer --workers. Details are in {log}"
            ) from None
        finally:
            if group:
                _end(group, ours)
    if message[0] == "failed":
        check_disk_space(log.parent)  # a library may report it in other words
        raise VoxveilError(f"The {log.stem} stage failed: {message[1]}\nDetails are in {log}")


def _end(group: int, child: Connection) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    with child, contextlib.suppress(EOFError, OSError):
        while True:  # until it is gone
            child.recv_bytes()


@contextlib.contextmanager
def _logging_to(log: Path) -> Iterator[IO[bytes]]:
    if not is_remote(log):
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as file:
            yield file
        return
    with tempfile.NamedTemporaryFile() as copy:
        try:
            yield copy
        finally:
            with contextlib.suppress(OSError):  # the error that it would explain matters more
                upload(Path(copy.name), log)


def _end_with_parent(parent: Connection, scratch: Path) -> None:
    parent.poll(None)  # it sends nothing more, so this returns when it is gone
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def _serve(parent: Connection) -> None:
    os.register_at_fork(after_in_child=parent.close)  # or a worker would hide this one's death
    log_file = io.BufferedWriter(_LogFile(sys.stderr.fileno(), "w", closefd=False))
    sys.stdout = sys.stderr = io.TextIOWrapper(
        log_file, "utf-8", "backslashreplace", line_buffering=True
    )
    os.chdir(os.environ["TMPDIR"])
    watchdog = threading.Thread(target=_end_with_parent, args=(parent, Path.cwd()))
    try:
        generator, arguments = parent.recv()
        watchdog.start()
        for item in pkgutil.resolve_name(generator)(*arguments):
            parent.send(("item", item))
        parent.send(("done", None))
    except Exception as error:
        traceback.print_exc()
        parent.send(("failed", one_line(error)))
    watchdog.join()
