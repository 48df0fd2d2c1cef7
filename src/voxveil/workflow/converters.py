"""A language's converter: trained once by Ray from synthetic speech, and kept with the models."""

import fcntl
import logging
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

from voxveil import ray_jobs
from voxveil.errors import VoxveilError
from voxveil.methods import resynthesis
from voxveil.methods.base import Equipment
from voxveil.models.sources import cache_folder
from voxveil.progress import progress_bar
from voxveil.storage import fingerprint
from voxveil.workflow.job import Job

log = logging.getLogger(__name__)

STAGE = "converter"


def seconds_to_obtain(equipment: Equipment, settings: resynthesis.ResynthesisSettings) -> float:
    """Of CPU, roughly."""
    return 0 if path_of(equipment, settings).exists() else 48 * settings.converter_minutes


def path_of(equipment: Equipment, settings: resynthesis.ResynthesisSettings) -> Path:
    models = [model.sha256 for model in equipment.models]
    name = fingerprint(resynthesis.TIMED_METHOD.version, models, float(settings.converter_minutes))
    return cache_folder() / "converters" / f"{name}.safetensors"


def obtain(job: Job, equipment: Equipment, settings: resynthesis.ResynthesisSettings) -> Path:
    path = path_of(equipment, settings)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # another job may be training the same one
            if not path.exists():
                _train(job, equipment, settings.converter_minutes, path)
    return path


def _train(job: Job, equipment: Equipment, minutes: float, path: Path) -> None:
    from voxveil.methods.resynthesis.lessons import Lesson
    from voxveil.methods.resynthesis.training import Fitting

    log.info("Training a converter for %s. Later runs reuse it.", equipment.voices[0].name)
    folder, count = path.with_suffix(".lessons"), math.ceil(minutes)
    lessons = [
        Lesson(folder / f"{number}.safetensors", equipment, number, 60 * minutes / count)
        for number in range(count)
    ]
    _run(job, [lesson for lesson in lessons if not lesson.destination.exists()], "lessons")
    _run(job, [Fitting(path, tuple(lesson.destination for lesson in lessons))], "networks")
    shutil.rmtree(folder)


def _run(job: Job, tasks: Sequence[ray_jobs.Task], unit: str) -> None:
    if not tasks:
        return
    with progress_bar(STAGE, len(tasks), unit) as bar:
        for _, cause in ray_jobs.run_tasks(tasks, job.settings, job.workspace, STAGE):
            if cause:
                raise VoxveilError(f"The converter could not be trained: {cause}")
            bar.update()
