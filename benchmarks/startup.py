"""How soon the command answers when it has nothing to run."""

import functools
import subprocess
import sys

from benchmarks.timing import verdict, wall_seconds

LINES = ("--help", "protect --help", "protect", "protect a b --metod x", "protect a b --method x")


def run(options):
    for line in LINES:
        words = [sys.executable, "-m", "voxveil", *line.split()]
        call = functools.partial(subprocess.run, words, capture_output=True)
        seconds = min(wall_seconds(call) for _ in range(5))
        yield f"voxveil {line}: {seconds:.2f} s; target 0.3, {verdict(seconds < 0.3)}"
