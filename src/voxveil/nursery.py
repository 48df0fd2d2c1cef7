"""A process that imports heavy libraries once, and forks a child for each stage.

It runs no engine and loads no model itself, so a fork of it is as good as a new process, and
seconds sooner. It ends with the process that started it.
"""

import atexit
import contextlib
import importlib
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

ENVIRONMENT = {
    # Each worker is one process on one core.
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    # Or glibc hands every large array back to the kernel, and pays page faults for the next.
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(256 << 20)),
}


class _Nursery:
    """The caller's end. Each process has its own."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._inherited: object = None

    def send(self, request: object) -> None:
        if not self._process or self._process.poll() is not None or self._inherited != _inherited():
            self.stop()
            self._start()
        self.connection.send(request)

    def fork(self, request: object, output: int) -> tuple[int, Connection]:
        try:
            self.send(request)
            socket.send_fds(self.link, [b"."], [output])
            group = self.connection.recv()
            return group, Connection(_receive_descriptor(self.link))
        except BaseException:  # or the next request would get this one's answer
            self.stop()
            raise

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            self.connection.close()
            self.link.close()
            process.kill()
            process.wait()

    def _start(self) -> None:
        self.connection, theirs = Pipe()
        self.link, self._inherited = _as_socket(self.connection), _inherited()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=_environment(),
                start_new_session=True,
            )


_nursery = _Nursery()
os.register_at_fork(after_in_child=lambda: globals().update(_nursery=_Nursery()))
atexit.register(lambda: _nursery.stop())


def preload(*modules: str) -> None:
    """Returns at once. Later children have these imported."""
    with _nursery.lock, contextlib.suppress(ConnectionError):
        _nursery.send(modules)


def fork(
    serve: Callable[[Connection], None], output: int, environment: Mapping[str, str]
) -> tuple[int, Connection]:
    """The id of a new process group that writes to `output`, and the connection that it serves."""
    request = serve, _environment() | dict(environment)
    with _nursery.lock:
        with contextlib.suppress(EOFError, ConnectionError):  # it may have died just now
            return _nursery.fork(request, output)
        return _nursery.fork(request, output)


def _as_socket(connection: Connection) -> socket.socket:
    link = socket.socket(fileno=os.dup(connection.fileno()))
    link.setblocking(True)  # whatever default timeout the program has set
    return link


def _receive_descriptor(link: socket.socket) -> int:
    if not (descriptors := socket.recv_fds(link, 1, 1)[1]):
        raise EOFError
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


def _inherited() -> object:
    """What a child takes from its parent, besides the environment."""
    status, limits = (Path("/proc/self", name).read_bytes() for name in ("status", "limits"))
    own = re.findall(rb"^(?:Umask|Uid|Gid|Groups|Cpus_allowed):.*", status, re.MULTILINE)
    return own, limits, os.nice(0)


def _environment() -> dict[str, str]:
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path if entry)
    return {**os.environ, **ENVIRONMENT, "PYTHONPATH": search_path}


def _serve() -> None:
    link = _as_socket(caller := Connection(0))
    while True:
        request = caller.recv()
        if isinstance(request[0], str):
            for module in request:
                with contextlib.suppress(Exception):  # a child will meet it again, and has a log
                    importlib.import_module(module)
            continue
        output, (ours, theirs) = _receive_descriptor(link), Pipe()
        # Only now, so that no other process can have the id of a child that is yet to be killed.
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        if not (child := os.fork()):
            link.close()
            ours.close()
            _become_child(request[0], request[1], output, theirs)
        os.setpgid(child, child)
        os.close(output)
        with ours, theirs:
            caller.send(child)
            socket.send_fds(link, [b"."], [ours.fileno()])


def _become_child(
    serve: Callable[[Connection], None],
    environment: dict[str, str],
    output: int,
    caller: Connection,
) -> None:
    try:
        os.setpgid(0, 0)
        for standard, source in enumerate((os.open(os.devnull, os.O_RDONLY), output, output)):
            os.dup2(source, standard)
        os.environ.clear()
        os.environ.update(environment)
        sys.path[:], tempfile.tempdir = environment["PYTHONPATH"].split(os.pathsep), None
        serve(caller)
    finally:
        os._exit(1)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _serve()
