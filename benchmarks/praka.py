"""PRAKA's aggregation on one worker, beside a plain pyarrow and NumPy loop.

Start-up is the time that the same command takes on a thousand reports.
"""

import shutil
import time

import numpy as np
import pyarrow.parquet as pq

from benchmarks.timing import command
from voxveil.praka import reports
from voxveil.praka.mechanism import Mechanism

SIZES = (1000, 256), (10**6, 256), (10**7, 256), (10**8, 256), (10**5, 50_000)
mechanism = Mechanism.of(0.5, None, 1)


def write(scratch, users, words):
    """In files of the size that `praka report` writes."""
    folder, size = scratch / f"{users}-{words}", (1 << 24) // words
    folder.mkdir(parents=True)
    vocabulary = [f"word{number}" for number in range(words)]
    about = {"mechanism": mechanism, "words": words, "source": "", "run": 1, "supersedes": []}
    for part, start in enumerate(range(0, users, size)):
        answers = mechanism.answer(np.zeros((min(size, users - start), words), bool))
        header = reports.Header(part=part, users=users, **about)
        data = reports.encode(np.packbits(answers[..., 0], axis=1), header, vocabulary)
        (folder / f"{part}.parquet").write_bytes(data)
    return folder


def plain(folder):
    start, ones = time.perf_counter(), 0
    for path in folder.iterdir():
        for batch in pq.ParquetFile(path).iter_batches():
            ones += np.unpackbits(reports.from_column(batch[0]), axis=1).sum(axis=0)
    return time.perf_counter() - start


def run(options):
    for users, words in SIZES:
        folder = write(options.scratch, users, words)
        ours = command("praka", "aggregate", folder, f"{folder}.parquet", "--workers=1")
        yield (
            f"{users:,} reports on {words:,} words: {ours.seconds:.1f} s and "
            f"{ours.megabytes:.0f} MB; the plain loop {plain(folder):.2f} s"
        )
        shutil.rmtree(folder)
