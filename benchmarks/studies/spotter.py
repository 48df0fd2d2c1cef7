"""The DTW spotter's ROC, with and without evolution, and its speed beside a literal one.

    python benchmarks/studies/spotter.py LIBRISPEECH [--speakers N]

Keywords are the words of five letters or more that a speaker says at least three times. Each
occurrence is sought with the first of the others as its sample, or with all the others folded in.
The reference times are model-labelled, by forced alignment.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import librosa
import numpy as np

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip
from voxveil.corpora import open_corpus
from voxveil.keywords import dtw
from voxveil.keywords.recording import Ears, Recording
from voxveil.models.registry import PUBLISHED

EDGE_SECONDS = 0.05  # the paper's tolerance
FALSE_ALARMS = (1, 5, 20, 100, 500)  # for each keyword and hour

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("--speakers", type=int, default=4)
arguments = parser.parse_args()
ears, by_speaker = Ears(aligner=PUBLISHED["wav2vec2-letters"].fetch()), defaultdict(list)
for clip in open_corpus(arguments.corpus).clips:
    by_speaker[clip.speaker_id].append(clip)


def aligned(clips):
    """The features of the clips end to end, and each word's times in them."""
    frames, places, offset = [], defaultdict(list), 0
    for clip in clips:
        recording = Recording(read_clip(clip.path), clip.text, "en", ears)
        for word, times in zip(recording.words, next(recording.timings()).times, strict=True):
            places[word.key].append(times[:2] + offset)
        frames.append(dtw.features(recording.samples))
        offset += len(frames[-1]) / dtw.FRAME_RATE
    return np.concatenate(frames), places


def trial(template, speech, target, places, word):
    """Its distance where it overlaps the target, where both edges agree too, and elsewhere."""
    found = np.array(list(dtw.spot(template, speech, 0.6))).reshape(-1, 3)

    def overlapping(times):
        shared = np.minimum(found[:, 1], times[1]) - np.maximum(found[:, 0], times[0])
        return shared > (times[1] - times[0]) / 2

    exact = (np.abs(found[:, :2] - target) <= EDGE_SECONDS + 1e-9).all(axis=1)
    false = ~np.any([overlapping(times) for times in places[word]], axis=0)
    best = [found[hit, 2].min(initial=np.inf) for hit in (overlapping(target), exact)]
    return best, found[false, 2]


results, hours, templates = defaultdict(list), 0, []
for clips in list(by_speaker.values())[-arguments.speakers :]:
    speech, places = aligned(clips)
    for word in (word for word, own in places.items() if len(word) >= 5 and len(own) >= 3):
        cuts = [speech[slice(*np.rint(t * dtw.FRAME_RATE).astype(int))] for t in places[word]]
        for number, target in enumerate(places[word]):
            others = cuts[:number] + cuts[number + 1 :]
            for name, samples in (("one sample", others[:1]), ("evolved", others)):
                results[name].append(trial(dtw.evolve(samples), speech, target, places, word))
            hours += len(speech) / dtw.FRAME_RATE / 3600
        templates += cuts

for name, trials in results.items():
    best = np.array([own for own, _ in trials])
    false = np.sort(np.concatenate([own for _, own in trials]))
    print(f"{name}, {len(trials)} occurrences: threshold, false alarms an hour, found, both edges")
    for limit in (
        dtw.STRICT_THRESHOLD,
        dtw.THRESHOLD,
        *(false[int(rate * hours)] for rate in FALSE_ALARMS),
    ):
        found, exact = (best < limit).mean(axis=0)
        print(f"  {limit:.3f} {(false < limit).sum() / hours:6.1f} {found:5.0%} {exact:5.0%}")


def literal(template, samples):
    """A window as long as the sample at every frame, each warped afresh."""
    speech = dtw.features(samples)
    windows = (speech[at : at + len(template)] for at in range(len(speech) - len(template)))
    return [
        librosa.sequence.dtw(template.T, window.T, metric="cosine", backtrack=False)[-1, -1]
        for window in windows
    ]


def ours(templates, samples):
    speech = dtw.features(samples)
    return [list(dtw.spot(template, speech)) for template in templates]


templates = (100 * templates)[:100]
usual = sorted(templates, key=len)[50]
literal(usual, read_clip(clip.path)[:SAMPLE_RATE])  # it compiles on first use
for seconds in (3, 15, 60):
    samples = np.concatenate([read_clip(clip.path) for clip in clips])[: seconds * SAMPLE_RATE]
    spent = []
    for function, given in ((literal, usual), (ours, templates)):
        start = time.process_time()
        function(given, samples)
        spent.append(time.process_time() - start)
    print(
        f"{seconds} s: literal, one keyword {spent[0]:.3f} s; ours, 100 keywords {spent[1]:.3f} s"
    )
