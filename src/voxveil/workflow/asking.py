"""Running a step on only those requests that it has not answered before."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from voxveil.pipelines.sharding import run_step
from voxveil.pipelines.step import Output, Step
from voxveil.spools import Index, spool
from voxveil.storage import fingerprint
from voxveil.workflow.job import Job

# Raise it when a step would answer the same request differently.
CACHE_VERSION = 1


def ask(
    job: Job,
    step: Step[Any, Output],
    questions: Sequence[tuple[Any, ...]],
    cpu_seconds: float,
    depends_on: Iterable[object] | str = "",
    workers: int | None = None,
) -> Sequence[Output]:
    """An answer for each question, which is a request without its key.

    `depends_on` is whatever else decides the answers: one value for all, or one for each.
    """
    is_shared = isinstance(depends_on, str)
    contexts = itertools.repeat(depends_on, len(questions)) if is_shared else depends_on
    keys = spool(fingerprint(CACHE_VERSION, q, c) for q, c in zip(questions, contexts, strict=True))
    stored: Sequence[Any] = job.read(step.writes, step.stage)
    known = Index((row.key, row) for row in stored if not getattr(row, "error", None))
    new = Index(
        (key, step.reads.row(key, *q))
        for key, q in zip(keys, questions, strict=True)
        if key not in known
    )
    if new:
        engines = job.settings.only_engines(workers=workers or job.settings.workers)
        answers = run_step(
            step, spool(new.values()), itertools.repeat(cpu_seconds), job.workspace, engines
        )
        known.update(zip(new, answers, strict=True))
        job.write(step.writes, known.values(), step.stage)
    return spool(known[key] for key in keys)
