"""Times every feature beside its baseline, in one run: python -m benchmarks CORPORA [NAME ...]

CORPORA holds LibriSpeech and data_aishell. A subset will do: twenty clips each of 16 speakers.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from voxveil.nursery import ENVIRONMENT

NAMES = (
    *("startup", "interfaces", "throughput", "ingest", "applying", "resynthesis", "warping"),
    *("enkidu_training", "adaptive_training", "gpu", "audit", "scoring", "praka", "scaling"),
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("corpora", type=lambda path: Path(path).absolute())
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
parser.add_argument("--models", default="compact", help="a preset, or a models file")
parser.add_argument("--voiceprivacy", type=Path, help="the baseline's script: see warping.py")
parser.add_argument("--here", help=argparse.SUPPRESS)
options = parser.parse_args()
if unknown := set(options.names) - set(NAMES):
    parser.error(f"there is no benchmark {min(unknown)}")
if not options.here:
    for name in options.names or NAMES:
        # Baselines get one core, set up as a worker's is. Only `gpu` sees a GPU, and only one.
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        own = ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": first if name == "gpu" else ""}
        command = [sys.executable, "-m", "benchmarks", *sys.argv[1:], f"--here={name}"]
        subprocess.run(command, env=os.environ | own, check=True)
else:
    print(f"\n## {options.here}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for line in importlib.import_module(f"benchmarks.{options.here}").run(options):
            print(line, flush=True)
