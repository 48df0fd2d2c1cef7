"""How far a release's word edges lie from the original's.

    python benchmarks/studies/word_times.py OUT [--every N]

Both are aligned with the English transcript by wav2vec2-base-960h, so the times are model-labelled.
"""

import argparse
from pathlib import Path

import numpy as np

from voxveil.audio.files import read_clip
from voxveil.keywords.recording import Ears, Recording
from voxveil.models.registry import PUBLISHED
from voxveil.schemas.tables import LEDGER

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("--every", type=int, default=1, help="take every Nth clip")
arguments = parser.parse_args()
ears = Ears(aligner=PUBLISHED["wav2vec2-letters"].fetch())


def edges(path, text):
    return next(Recording(read_clip(path), text, "en", ears).timings()).times[:, :2]


gaps = []
ledger = LEDGER.read(Path(f"{arguments.out}.work/ledger"), "benchmark")
for entry in [entry for entry in ledger if entry.released_text][:: arguments.every]:
    paths = Path(entry.source_path), arguments.out / entry.released_path
    before, after = (edges(path, entry.released_text) for path in paths)
    gaps += np.abs(after - before).round(3).ravel().tolist()
print(f"{np.mean(np.array(gaps) <= 0.05):.1%} of {len(gaps)} word edges lie within 50 ms")
