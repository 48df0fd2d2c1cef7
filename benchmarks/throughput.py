"""What each further hour costs `protect --method enkidu`, and what ten times the corpus costs.

Training takes one step and the audit is skipped, since neither grows with the hours. `train`
ingests the corpus, so each further hour's share of it is the cost of ingesting.
"""

import shutil

from benchmarks import speech
from benchmarks.timing import at_most, command, floor_seconds
from voxveil.audio import SAMPLE_RATE

QUICK = ("--method=enkidu", "--models=compact", "--steps=1")
HOURS = 2


def measure(options, factor):
    clips = [clip for own in speech.readers(options.corpora) for clip in own]
    length = sum(map(len, speech.decoded(clips))) / SAMPLE_RATE / 3600
    root, copies = options.scratch / str(factor), factor * max(1, round(HOURS / length))
    corpus = speech.write_corpus(root / "corpus", [clips[::2], clips[1::2]], copies)
    for transcript in corpus.rglob("*.txt"):  # the floor has none to read or write
        transcript.unlink()
    floor = floor_seconds(corpus)
    train = command("train", corpus, f"--work={root}/out.work", *QUICK)
    protect = command("protect", corpus, root / "out", "--skip-audit", *QUICK)
    floor = (floor + floor_seconds(corpus)) / 2
    shutil.rmtree(root)
    return copies * length, floor, train.seconds, protect.seconds, protect.megabytes


def run(options):
    small, large = (measure(options, factor) for factor in (1, 10))
    hours, floor, train, protect, _ = (b - a for a, b in zip(small, large, strict=True))
    yield f"From {small[0]:.1f} to {large[0]:.1f} hours"
    yield at_most("Each further hour, once trained", protect / hours, floor / hours, 1.5)
    yield at_most("The same, with ingesting", (train + protect) / hours, floor / hours, 1.5)
    yield at_most("Ten times the corpus", large[3], small[3], 11)
    yield at_most("Its largest process", large[4], small[4], 1.2, "MB")
