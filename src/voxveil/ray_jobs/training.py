"""Ray tasks for speakers and lessons. Tasks carry paths; workers read and write the files."""

import os
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import ray

from voxveil.child import check_disk_space
from voxveil.errors import ModelError, VoxveilError, one_line
from voxveil.ray_jobs import Task
from voxveil.spools import batches

RETRIES = 2
WORKERS_PER_GPU = 4
SPEAKERS_PER_BATCH = 8
SECONDS_WITHOUT_NODES = 600
_QUEUED_PER_WORKER = 4
_OBJECT_STORE_BYTES = 100 << 20
_DEATHS = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.LocalRayletDiedError,
)


def run_locally(tasks: Sequence[Task], workers: int) -> Iterator[tuple[Path, str | None]]:
    """Starts a Ray of its own in the current folder, which must be private."""
    # Ray asks cloud metadata services where it runs, usage statistics or not, unless it finds
    # this file in the home folder.
    os.environ["HOME"] = str(Path.cwd())
    Path("ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    # Ray gives its directory mode 0777, so it gets a subdirectory of the private one. The path
    # through /proc keeps its socket addresses within 107 bytes, however long TMPDIR is.
    ray_directory = Path("/proc/self").resolve() / "cwd" / "ray"
    yield from run_on(
        tasks,
        "local",
        num_cpus=workers,
        include_dashboard=False,
        object_store_memory=_OBJECT_STORE_BYTES,
        _temp_dir=str(ray_directory),
    )


def run_on(
    tasks: Sequence[Task], address: str, **options: Any
) -> Iterator[tuple[Path, str | None]]:
    """The tasks end when this process does."""
    ray.init(address=address, **options)
    try:
        yield from run(tasks)
    finally:
        ray.shutdown()


def train(tasks: Sequence[Any]) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # repeatable products on a GPU
    if len(tasks) > 1:
        tasks[0].run_together(tasks)
    else:
        tasks[0].run()


def _batch_size(tasks: Sequence[Task]) -> int:
    """A CPU gains nothing from a batch, and no GPU is left idle for one."""
    places = int(WORKERS_PER_GPU * ray.cluster_resources().get("GPU", 0))
    if not places or not all(hasattr(task, "run_together") for task in tasks):
        return 1
    return min(SPEAKERS_PER_BATCH, -(-len(tasks) // places))


def run(tasks: Sequence[Task]) -> Iterator[tuple[Path, str | None]]:
    needed = "GPU" if ray.cluster_resources().get("GPU") else "CPU"
    remote = ray.remote(
        num_cpus=1,
        num_gpus=1 / WORKERS_PER_GPU if needed == "GPU" else 0,
        retry_exceptions=True,
        max_calls=0,  # keep workers, and their loaded models, between speakers on a GPU too
    )(train)
    waiting = deque(batches(tasks, _batch_size(tasks)))
    running: dict[ray.ObjectRef[None], list[Task]] = {}
    while True:
        cores = max(1, int(ray.cluster_resources().get("CPU", 0)))  # nodes come and go
        while waiting and len(running) < cores * _QUEUED_PER_WORKER:
            batch = waiting.popleft()
            running[remote.options(max_retries=RETRIES * (len(batch) == 1)).remote(batch)] = batch
        if not running:
            return
        ended = _next_ended(list(running), needed)
        try:
            ray.get(ended)
            cause = None
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, OSError | ModelError):  # no fault of the speaker's
                raise error.cause from None
            cause = one_line(error.cause)
        except _DEATHS:
            cause = "its worker died"
        batch = running.pop(ended)
        if cause:
            check_disk_space(batch[0].destination.parent, Path(tempfile.gettempdir()))
        if cause and len(batch) > 1:  # one of them is to blame, or the GPU's memory
            waiting.extend([task] for task in batch)
        else:
            yield from ((task.destination, cause) for task in batch)


def _next_ended(running: list[Any], needed: str) -> Any:
    """Ray itself would wait for ever for a node."""
    seen = time.monotonic()
    while not (ended := ray.wait(running, timeout=min(10, SECONDS_WITHOUT_NODES))[0]):
        if ray.cluster_resources().get(needed):
            seen = time.monotonic()
        elif time.monotonic() - seen > SECONDS_WITHOUT_NODES:
            raise VoxveilError(f"Ray has had no node with a {needed} for {SECONDS_WITHOUT_NODES} s")
    return ended[0]
