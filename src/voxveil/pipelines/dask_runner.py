"""Beam on a Dask cluster."""

import contextlib
import os
import threading
import time
import traceback
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import apache_beam as beam
import dask
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dask.dask_runner import DaskRunner
from distributed import Client, KilledWorker

from voxveil.engines import Engines
from voxveil.errors import VoxveilError
from voxveil.pipelines.step import Step

_SECONDS_WITHOUT_WORKERS = 300


@contextlib.contextmanager
def open_pipeline(
    step: Step[Any, Any], engines: Engines, most_at_once: int
) -> Iterator[beam.Pipeline]:
    client = Client(engines.dask_address, set_as_default=False)
    client.wait_for_workers(1, _SECONDS_WITHOUT_WORKERS)
    versions = client.run(version, "voxveil", on_error="ignore")
    if others := set(versions.values()) - {version("voxveil")}:
        raise VoxveilError(f"Dask's workers have voxveil {min(others)}, not {version('voxveil')}")
    wants_gpu = step.prefers_gpu and bool(_workers(client, "GPU"))
    threading.Thread(target=_exit_when_deserted, args=(client, wants_gpu), daemon=True).start()
    # A partition is what Dask deals out and retries, so each shard is one.
    ours = [f"--dask_client_address={engines.dask_address}", f"--dask_npartitions={most_at_once}"]
    options = PipelineOptions([*engines.beam_options, *ours])
    try:
        with (
            dask.annotate(resources={"GPU": 1}) if wants_gpu else contextlib.nullcontext(),
            beam.Pipeline(DaskRunner(), options) as pipeline,
        ):
            yield pipeline
    except KilledWorker:  # as when a local worker dies: the driver then looks for the clip
        traceback.print_exc()
        os._exit(1)


def _workers(client: Client, resource: str | None) -> int:
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return sum(not resource or resource in worker["resources"] for worker in workers)


def _exit_when_deserted(client: Client, wants_gpu: bool) -> None:
    """Dask would wait for ever."""
    seen = time.monotonic()
    while time.monotonic() - seen < _SECONDS_WITHOUT_WORKERS:
        time.sleep(10)
        with contextlib.suppress(OSError, KeyError):
            if _workers(client, "GPU" if wants_gpu else None):
                seen = time.monotonic()
    print(f"Dask has had no worker for this stage for {_SECONDS_WITHOUT_WORKERS} s.", flush=True)
    os._exit(1)
