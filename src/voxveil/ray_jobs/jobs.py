"""Training through Ray's Jobs API, for a driver that is outside the cluster.

A job's entrypoint, metadata and log are on the dashboard, so the tasks, which carry each speaker's
subkey, go through the work folder. The entrypoint has their checksum, and loads no others.
"""

import hashlib
import json
import pickle
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from voxveil.buckets import as_path
from voxveil.errors import VoxveilError, one_line
from voxveil.ray_jobs import Task
from voxveil.storage import write_atomically

_POLL_SECONDS = 2
_PENDING_SECONDS = 900


def submit(tasks: Sequence[Task], address: str, folder: Path) -> Iterator[tuple[Path, str | None]]:
    from ray.job_submission import JobStatus, JobSubmissionClient

    client, packed = JobSubmissionClient(address), pickle.dumps(tasks)
    path = folder / hashlib.sha256(packed).hexdigest()
    write_atomically(path, packed)
    job = client.submit_job(entrypoint=shlex.join(["python", "-m", __name__, str(path)]))
    waiting, start = {str(task.destination): task.destination for task in tasks}, time.monotonic()
    while waiting:
        time.sleep(_POLL_SECONDS)
        status, outcomes = client.get_job_status(job), path.with_suffix(".json")
        for name, cause in (json.loads(outcomes.read_bytes()) if outcomes.exists() else {}).items():
            if name in waiting:
                yield waiting.pop(name), cause
        if status == JobStatus.PENDING and time.monotonic() - start > _PENDING_SECONDS:
            client.stop_job(job)
            raise VoxveilError(f"The Ray job {job} has not started in {_PENDING_SECONDS} s")
        if waiting and status.is_terminal():
            print(said := client.get_job_logs(job))
            raise VoxveilError(f"The Ray job {job} is {status}: {one_line(Exception(said))}")


def _serve(path: Path) -> None:
    from voxveil.ray_jobs.training import run_on

    if hashlib.sha256(packed := path.read_bytes()).hexdigest() != path.name:
        raise VoxveilError(f"{path} is not what was submitted")
    tasks, outcomes, noted = pickle.loads(packed), {}, 0.0
    for destination, cause in run_on(tasks, "auto"):
        outcomes[str(destination)] = cause
        if len(outcomes) == len(tasks) or time.monotonic() - noted > _POLL_SECONDS:
            if not path.exists():  # the run that submitted it is over
                return
            write_atomically(path.with_suffix(".json"), json.dumps(outcomes).encode())
            noted = time.monotonic()


if __name__ == "__main__":
    _serve(as_path(sys.argv[1]))
