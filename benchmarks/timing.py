"""Clocks, and the lines that they report."""

import contextlib
import io
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import psutil
import soundfile


class Run(NamedTuple):
    seconds: float
    megabytes: float  # of its largest process


def cpu_seconds(work, repeat=1):
    """The least of several runs."""
    spent = []
    for _ in range(repeat):
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def wall_seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*arguments, exit_codes=(0,)):
    """Runs `voxveil` to its end."""
    words = [sys.executable, "-m", "voxveil", *map(str, arguments)]
    start, most = time.perf_counter(), 0
    run = psutil.Popen([*words, "--quiet"], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
            most = max(most, *(p.memory_info().rss for p in [run, *run.children(recursive=True)]))
            time.sleep(0.1)
    assert run.returncode in exit_codes, words
    return Run(time.perf_counter() - start, most / 1e6)


def _recode(path):
    samples, rate = soundfile.read(path, dtype="int16")
    soundfile.write(io.BytesIO(), samples, rate, format="flac")


def floor_seconds(corpus):
    """To decode its files and encode them again in memory, on every core."""
    paths = list(corpus.rglob("*.flac"))
    with ProcessPoolExecutor() as pool:
        return wall_seconds(lambda: list(pool.map(_recode, paths, chunksize=8)))


def faster(work, ours, baseline, target=None):
    ratio = baseline / ours
    line = f"{work}: {ours:.3g} s against {baseline:.3g} s, {ratio:.2f} times as fast"
    return line if target is None else f"{line}; target {target}, {verdict(ratio >= target)}"


def at_most(work, ours, baseline, target, unit="s"):
    ratio = ours / baseline
    return (
        f"{work}: {ours:.3g} {unit} against {baseline:.3g} {unit}, {ratio:.2f} times it; "
        f"target {target}, {verdict(ratio <= target)}"
    )


def verdict(is_met):
    return "met" if is_met else "MISSED"
