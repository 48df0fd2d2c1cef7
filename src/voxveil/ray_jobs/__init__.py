"""Ray jobs, as their callers see them. Ray itself is imported only in a child process."""

import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from voxveil.child import run_in_child
from voxveil.engines import Engines
from voxveil.storage import remove
from voxveil.workspace import Workspace

JOBS_FOLDER = "ray-job"


class Task(Protocol):
    """Work that writes one file, whole or not at all. With `run_together`, a GPU batches it."""

    @property
    def destination(self) -> Path: ...

    def run(self) -> None: ...


_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "disabled:"}


def local_environment() -> dict[str, str]:
    """What a Ray on this machine must find as it is imported."""
    return {
        **_QUIET,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback, and look up no route
        "RAY_process_group_cleanup_enabled": "0",  # or its workers leave the group that we end
        "RAY_AUTH_MODE": "token",  # or any user of this machine could run code as us
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def run_tasks(
    tasks: Sequence[Task], engines: Engines, workspace: Workspace, stage: str
) -> Iterator[tuple[Path, str | None]]:
    """Yields each task's destination as it ends, with the cause if every attempt failed."""
    address, log, listed = engines.ray_address, workspace.log(stage), list(tasks)
    if not address:
        arguments = (listed, min(engines.workers, len(listed)))
        yield from run_in_child(
            f"{__name__}.training:run_locally", arguments, log, local_environment()
        )
        return
    has_token = {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & os.environ.keys()
    environment = _QUIET | ({"RAY_AUTH_MODE": "token"} if has_token else {})
    if not address.startswith(("http://", "https://")):
        yield from run_in_child(f"{__name__}.training:run_on", (listed, address), log, environment)
        return
    folder = workspace.root / JOBS_FOLDER
    remove(folder)  # which also stops the job of a run that was killed
    try:
        yield from run_in_child(
            f"{__name__}.jobs:submit", (listed, address, folder), log, environment
        )
    finally:
        remove(folder)
