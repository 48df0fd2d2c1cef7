"""Holding a work folder against other runs."""

import contextlib
import fcntl
import logging
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from voxveil import buckets
from voxveil.errors import InputError, VoxveilError

log = logging.getLogger(__name__)

FOLDER = "lock"
LEASE_SECONDS = 60

_CLOCK = "clock"


@contextlib.contextmanager
def held(root: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if another run has taken the folder over since."""
    if buckets.is_remote(root):
        with contextlib.closing(_Lease(root)) as lease:
            yield lease.confirm
        return
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    root.chmod(0o700)
    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another run is using {root}. Wait for it to end.") from None
        yield lambda: None
    finally:
        os.close(descriptor)


class _Lease:
    """Numbered objects, each made only if it is absent. The highest holds, while it is renewed.

    Its age goes by the store's clock, so the machines' need not agree. An empty one was given up.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._folder, self._token = root, root / FOLDER, secrets.token_hex(16).encode()
        buckets.put(self._folder / _CLOCK, b"")
        leases = dict(buckets.objects(self._folder))
        now = leases.pop(_CLOCK).modified_ns
        last = max(leases, default="0")
        if leases and leases[last].size and now - leases[last].modified_ns < LEASE_SECONDS * 10**9:
            raise self._in_use()
        self._own = self._folder / f"{int(last) + 1:012}"
        # A request that is sent again may find the object that it made the first time.
        with contextlib.suppress(FileExistsError):
            buckets.put(self._own, self._token, only_if_absent=True)
        if self._own.read_bytes() != self._token or not self._is_highest():
            raise self._in_use()
        buckets.delete(self._folder, leases)
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()

    def confirm(self) -> None:
        if not self._is_highest():
            raise VoxveilError(
                f"This run was out of touch for over {LEASE_SECONDS} s, and another has taken "
                f"{self._root} over. Let that one finish."
            )

    def close(self) -> None:
        self._ended.set()
        self._renewer.join()
        with contextlib.suppress(OSError):  # it lapses by itself
            buckets.put(self._own, b"")

    def _is_highest(self) -> bool:
        return max(n for n, _ in buckets.objects(self._folder) if n != _CLOCK) == self._own.name

    def _renew(self) -> None:
        while not self._ended.wait(LEASE_SECONDS / 6):
            try:
                buckets.put(self._own, self._token)
            except OSError as error:
                log.warning("The lock was not renewed. %s", error)

    def _in_use(self) -> InputError:
        return InputError(
            f"Another run is using {self._root}. Wait for it to end; if it was killed, its lock "
            f"lapses after {LEASE_SECONDS} s."
        )
