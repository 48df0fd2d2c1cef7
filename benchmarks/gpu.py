"""Training on one GPU as Ray does it, in batches, beside the same tasks one at a time."""

import os

import torch

from benchmarks import speech
from benchmarks.timing import faster, wall_seconds
from voxveil import ray_jobs
from voxveil.audio.sources import source_sha256
from voxveil.engines import Engines
from voxveil.keys import Key
from voxveil.methods import PROTECTORS
from voxveil.methods.speaker import STRANGER_CLIPS, STRANGERS, SpeakerTask
from voxveil.models.selection import select_models
from voxveil.ray_jobs.training import SPEAKERS_PER_BATCH, WORKERS_PER_GPU, train
from voxveil.spools import batches
from voxveil.workspace import Workspace

FULL = WORKERS_PER_GPU * SPEAKERS_PER_BATCH
SPEAKERS = FULL, 5 * FULL  # the difference leaves Ray's start out
ALONE = 16


def tasks(options, name, folder, count):
    """The corpus's speakers in turn, each time under another key."""
    method, readers = PROTECTORS[name], speech.readers(options.corpora)[:ALONE]
    chosen = select_models(options.models, method.preset_surrogates)
    surrogates = tuple(model.fetch() for model in chosen["surrogates"])
    guide = chosen["guide"][0].fetch() if method.guided else None

    def by_checksum(clips):
        return {source_sha256(clip.source): clip.source for clip in clips}

    for number in range(count):
        own = readers[number % len(readers)]
        others = [clips for clips in readers if guide and clips is not own][:STRANGERS]
        yield SpeakerTask(
            folder / str(number), name, method.settings(), surrogates, Key(b"%d" % number),
            by_checksum(own[:14]), by_checksum(own[14:18]),
            tuple(by_checksum(clips[:STRANGER_CLIPS]) for clips in others), guide,
        )  # fmt: skip


def batched(options, name, count):
    work, outcomes = Workspace(options.scratch / f"{name}-{count}", Key(b"")), {}
    run = ray_jobs.run_tasks(list(tasks(options, name, work.root, count)), Engines(), work, "train")
    seconds = wall_seconds(lambda: outcomes.update(run))
    assert not any(outcomes.values()), outcomes
    return seconds


def in_this_process(options, name, at_once):
    """Seconds for each speaker."""
    first, *rest = tasks(options, name, options.scratch / f"{name}-by-{at_once}", 1 + ALONE)
    train([first])  # the models load, and CUDA picks its kernels
    return wall_seconds(lambda: list(map(train, batches(rest, at_once)))) / len(rest)


def compare(options, name):
    few, many = (batched(options, name, count) for count in SPEAKERS)
    alone, together = (in_this_process(options, name, size) for size in (1, SPEAKERS_PER_BATCH))
    yield f"{name}: {SPEAKERS[0]} speakers in {few:.1f} s, {SPEAKERS[1]} in {many:.1f} s"
    yield faster("  For each speaker, batches in one process", together, alone)
    yield faster(
        "  For each further speaker", (many - few) / (SPEAKERS[1] - SPEAKERS[0]), alone, 10
    )


def run(options):
    if not torch.cuda.is_available():
        yield "Not run: there is no GPU."
        return
    yield f"{torch.cuda.get_device_name()}, {os.cpu_count()} cores, PyTorch {torch.__version__}"
    for name in ("adaptive", "enkidu"):
        yield from compare(options, name)
