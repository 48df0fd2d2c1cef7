"""`ingest` beside lhotse's recipe for AISHELL, on links to real clips.

The recipe reads headers, where `ingest` decodes and hashes every clip. Like for like, lhotse then
loads and validates each recording, and is given every core for it.
"""

import itertools
import shutil
from concurrent.futures import ProcessPoolExecutor

from lhotse.qa import validate_recording
from lhotse.recipes import prepare_aishell

from benchmarks.timing import at_most, command, faster, wall_seconds

SPLITS, CLIPS_PER_SPEAKER = ("train", "dev", "test"), 350


def link(source, corpus, count):
    (corpus / "transcript").mkdir(parents=True)
    real, lines = itertools.cycle(sorted(source.rglob("*.wav"))), []
    for number in range(count):
        speaker, place = divmod(number, CLIPS_PER_SPEAKER)
        name = f"BAC009S{speaker:04}W{place:04}"
        path = corpus / f"wav/{SPLITS[speaker % 3]}/S{speaker:04}/{name}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(next(real))
        lines.append(f"{name} 第 {number} 句 话\n")
    (corpus / "transcript/aishell_transcript_v0.8.txt").write_text("".join(lines), "utf-8")


def _decode(recording):
    validate_recording(recording, read_data=True)


def measure(options, count):
    root, made = options.scratch / str(count), {}
    link(options.corpora / "data_aishell", root / "data_aishell", count)
    recipe = wall_seconds(lambda: made.update(prepare_aishell(root, root / "lhotse")))
    recordings = [own for split in made.values() for own in split["recordings"]]
    with ProcessPoolExecutor() as pool:
        decoding = wall_seconds(lambda: list(pool.map(_decode, recordings, chunksize=256)))
    ours = command("ingest", root / "data_aishell", f"--work={root}/work")
    shutil.rmtree(root)
    return ours, recipe, decoding


def run(options):
    runs = []
    for count in (10_000, 100_000):
        ours, recipe, decoding = measure(options, count)
        runs.append(ours)
        yield faster(f"{count:,} clips, like for like", ours.seconds, recipe + decoding, 2)
        yield faster("  against the recipe alone, which decodes none", ours.seconds, recipe)
    yield at_most("Ten times the clips", runs[1].seconds, runs[0].seconds, 11)
    yield at_most("Its largest process", runs[1].megabytes, runs[0].megabytes, 1.2, "MB")
