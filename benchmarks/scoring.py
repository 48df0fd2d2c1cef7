"""From embeddings to an EER with its interval, beside one matrix product and one sort."""

import numpy as np

from benchmarks.timing import at_most, cpu_seconds
from voxveil.audit.scoring import Scorer
from voxveil.audit.statistics import equal_error_rate

DIMENSIONS = 256


def measure(tests, enrolled, blur):
    random, everyone = np.random.default_rng(1), np.arange(enrolled)
    voices, speakers = (
        random.normal(size=(enrolled, DIMENSIONS)),
        np.sort(np.arange(tests) % enrolled),
    )
    clips, found = voices[speakers] + blur * random.normal(size=(tests, DIMENSIONS)), []

    def ours():
        found.append(equal_error_rate(Scorer().pairs(clips, speakers, voices, everyone), speakers))

    spent = cpu_seconds(ours, 3), cpu_seconds(lambda: np.sort(clips @ voices.T, axis=None), 3)
    return at_most(f"{tests * enrolled:,} trials at an EER of {found[0].value:.1%}", *spent, 2)


def run(options):
    for tests, enrolled in ((2000, 500), (5000, 2000), (20_000, 500)):
        for blur in (3, 8, 100):
            yield measure(tests, enrolled, blur)
