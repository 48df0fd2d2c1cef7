"""Time and memory of `sanitize --method mcadams --skip-audit` on large inputs.

    python benchmarks/studies/size.py LIBRISPEECH SCRATCH clips 20000 200000
    python benchmarks/studies/size.py LIBRISPEECH SCRATCH recording 3
    python benchmarks/studies/size.py LIBRISPEECH SCRATCH increment 10

`clips` are segments of 0.25 s in a table, `recording` is one file of that many hours, and
`increment` adds 1% to a finished corpus of that many hours.
"""

import argparse
import contextlib
import csv
import itertools
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("scratch", type=Path, help="a new folder")
parser.add_argument("what", choices=["clips", "recording", "increment"])
parser.add_argument("sizes", type=int, nargs="+")
parser.add_argument("--workers", default="2")
parser.add_argument("--ingest", action="store_true", help="stop after the manifest")
arguments = parser.parse_args()
speech = [read_clip(path) for path in sorted(arguments.corpus.rglob("*.flac"))]


def sanitize(corpus, label):
    job = ["sanitize", corpus, f"{corpus}.out", "--method=mcadams", "--skip-audit"]
    if arguments.ingest:
        job = ["ingest", corpus, f"--work={corpus}.work"]
    command = [sys.executable, "-m", "voxveil", *job, "--quiet", f"--workers={arguments.workers}"]
    start, driver, worker = time.perf_counter(), 0, 0
    run = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            driver = max(driver, run.memory_info().rss)
            worker = max([worker, *(own.memory_info().rss for own in run.children(recursive=True))])
        time.sleep(0.1)
    assert not run.returncode
    seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.1f} s; driver {driver / 1e6:.0f} MB, worker {worker / 1e6:.0f} MB")
    return seconds


def clips(folder, count):
    soundfile.write(folder / "all.wav", joined := np.concatenate(speech[:40]), SAMPLE_RATE)
    step = (len(joined) - SAMPLE_RATE) // count / SAMPLE_RATE
    with (folder / "clips.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "path", "speaker", "text", "start", "duration"])
        for n in range(count):
            (path := folder / f"{n // 200}.wav").exists() or path.symlink_to("all.wav")
            table.writerow([n, path.name, n // 50, f"The words of clip {n}", n * step, 0.25])
    sanitize(folder / "clips.csv", f"{count:,} clips")


def recording(folder, hours):
    with soundfile.SoundFile(folder / "long.wav", "w", SAMPLE_RATE, 1) as file:
        for clip in itertools.cycle(speech):
            file.write(clip)
            if file.frames >= hours * 3600 * SAMPLE_RATE:
                break
    sanitize(folder / "long.wav", f"One recording of {hours} hours")


def increment(folder, hours):
    """Start-up is what the same two runs take on two clips and then three."""

    def add(corpus, numbers):
        for n in numbers:
            (folder / corpus / str(n % 50)).mkdir(parents=True, exist_ok=True)
            path = folder / corpus / f"{n % 50}/{n}.flac"
            soundfile.write(path, np.roll(speech[n % len(speech)], n), SAMPLE_RATE)
            path.with_suffix(".txt").write_text(f"The words of clip {n}")
        return sanitize(folder / corpus, f"{len(numbers)} new clips in {corpus}")

    count = round(hours * 3600 * SAMPLE_RATE / np.mean([len(clip) for clip in speech]))
    idle = add("small", range(2)), add("small", range(2, 3))
    first, more = add("large", range(count)), add("large", range(count, count + count // 100))
    print(f"1% more costs {(more - idle[1]) / (first - idle[0]):.1%}, start-up aside")


for size in arguments.sizes:
    (folder := arguments.scratch / f"{arguments.what}-{size}").mkdir(parents=True)
    globals()[arguments.what](folder, size)
    shutil.rmtree(folder)
