"""The one Beam pipeline. This runs in a child process, which it is free to patch and end.

Its shape is the one that every runner gets right: Dask's drops branches and mixes their outputs.
"""

import pkgutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import apache_beam as beam

from voxveil.buckets import is_remote
from voxveil.engines import DASK, Engines
from voxveil.pipelines.step import Step
from voxveil.storage import files_under


def run(
    step: Step[Any, Any],
    shards: list[Path],
    work: Path,
    engines: Engines,
    traced: bool,
    alone: bool,
) -> Iterator[str]:
    """Yields each shard's name as its results appear; the runners have no live metrics.

    `alone` runs one shard after another.
    """
    name = "dask_runner" if engines.runner == DASK else "runners"
    open_pipeline = pkgutil.resolve_name(f"voxveil.pipelines.{name}:open_pipeline")
    opened = open_pipeline(step, engines, 1 if alone else len(shards))
    folder = shards[0].parent

    def carry_out() -> None:
        with opened as pipeline:
            _ = (
                pipeline
                | beam.Create([shard.name for shard in shards])
                | step.stage >> beam.Map(lambda n: step.process_shard(folder / n, work, traced))
            )

    running = ThreadPoolExecutor(1).submit(carry_out)
    waiting, results = {shard.name for shard in shards}, step.result_path(shards[0], work).parent
    pause = max(2 if is_remote(work) else 0.1, len(shards) / 1000)
    while True:
        ended = wait([running], pause).done
        finished = waiting.intersection(files_under(results, missing_ok=True))
        waiting -= finished
        yield from finished
        if ended:
            return running.result()
        if not waiting:
            return None
