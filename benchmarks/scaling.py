"""Two workers against one, on this machine's runner and on a Dask cluster.

It times the transform of `voicemask`, less what that stage takes on two clips. Each stage's cost
for an hour of speech is printed too. Plain processes show what the second core is worth at all.
"""

import json
import shutil
from concurrent.futures import ProcessPoolExecutor

from distributed import LocalCluster

import voxveil
from benchmarks.timing import faster, wall_seconds
from benchmarks.warping import ours
from voxveil.audio.files import read_clip


def stages(scratch, clips, **engines):
    """The seconds of each stage, and the hours of speech."""
    scratch.mkdir(parents=True)
    rows = (f"{number},{path},{path.parent.name}" for number, path in enumerate(clips))
    (scratch / "clips.csv").write_text("\n".join(["id,path,speaker", *rows]))
    options = {"method": "voicemask", "skip_audit": True} | engines
    summary = voxveil.sanitize(scratch / "clips.csv", scratch / "out", **options)
    record = json.loads(next(summary.work.glob("runs/2*")).read_text())
    shutil.rmtree(scratch)
    return {own["stage"]: own["seconds"] for own in record["stages"]}, summary.hours


def transform_seconds(scratch, clips, **engines):
    stages(scratch, clips[:80], **engines)  # a cluster's workers import what they need once
    (idle, _), (busy, hours) = (stages(scratch, some, **engines) for some in (clips[:2], clips))
    print(engines, {stage: f"{(busy[stage] - idle[stage]) / hours:.2f} s/h" for stage in busy})
    return busy["transform"] - idle["transform"]


def _warp(path):
    ours("voicemask")(read_clip(path))


def plain_seconds(clips, processes):
    with ProcessPoolExecutor(processes) as pool:
        list(pool.map(_warp, clips[:80]))
        return wall_seconds(lambda: list(pool.map(_warp, clips, chunksize=8)))


def run(options):
    clips, scratch = (
        4 * sorted(options.corpora.glob("LibriSpeech/**/*.flac")),
        options.scratch / "job",
    )
    one, two = (plain_seconds(clips, n) for n in (1, 2))
    yield faster("Two plain processes against one", two, one)
    one, two = (transform_seconds(scratch, clips, workers=n) for n in (1, 2))
    yield faster("Two local workers against one", two, one)
    seconds = []
    for n in (1, 2):
        with LocalCluster(
            n_workers=n, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as dask:
            address = dask.scheduler_address
            seconds.append(transform_seconds(scratch, clips, workers=n, dask_address=address))
    yield faster("Two of Dask's against one", *seconds[::-1])
