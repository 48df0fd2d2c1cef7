"""Training the adaptive UFP beside the plain recipe, which is given the steps that it needs.

Both are judged on held-out clips, as released and after the equaliser: by the share that the least
fooled verifier accepts at 1% false acceptance, its mean score in deviations, and STOI.
The plain recipe stops once no more is accepted than of voxveil's, at about the same STOI.
"""

import itertools

import numpy as np
import torch
from pystoi import stoi

from benchmarks import prototype, speech
from benchmarks.timing import cpu_seconds, faster
from voxveil.audio import SAMPLE_RATE
from voxveil.audio.levels import middle
from voxveil.methods.adaptive import AdaptiveSettings, crops, training
from voxveil.methods.adaptive.filtering import AdaptiveFilter
from voxveil.methods.adaptive.likeness import Likeness
from voxveil.methods.together import train_together
from voxveil.models.model import ARCHITECTURES
from voxveil.models.selection import select_models

SPEAKERS, STEPS_AT_ONCE, MOST_STEPS, STOI_SLACK = (-1, -2, -3), 20, 160, 0.005


def judging(options, material):
    """A function from a treatment to its figures. The judges count, as well as the surrogates."""
    random, seen = np.random.default_rng(1), crops.levelled(material.clips)
    own = torch.from_numpy(crops.draw_crops(np.concatenate(seen), 10, random))
    others = torch.from_numpy(crops.draw_strangers(material.strangers, seen, random))
    judges = (model.fetch() for model in select_models(options.models)["judges"])
    likenesses = [
        Likeness(verifier, ARCHITECTURES[w.architecture].needs_back_end, own, others, random, False)
        for w, verifier in ({w: w.load() for w in judges} | material.surrogates).items()
    ]
    clean = [torch.from_numpy(middle(clip, 5)) for clip in crops.levelled(material.held_out)]

    @torch.no_grad()
    def judge(treat):
        released = list(map(treat, clean))
        scores = np.array(
            [
                [float(likeness(clip[None])) / likeness.spread_of_strangers for clip in clips]
                for likeness in likenesses
                for clips in (released, map(prototype.equalised, released, clean))
            ]
        )
        heard = [
            stoi(a.numpy(), b.numpy(), SAMPLE_RATE) for a, b in zip(clean, released, strict=True)
        ]
        return (
            (scores > training.GOAL).mean(axis=1).max(),
            scores.mean(axis=1).max(),
            np.mean(heard),
        )

    return judge


def measure(options, material):
    judge, trained = judging(options, material), []
    run = training.train(material, AdaptiveSettings(), np.random.default_rng(0))
    ours = cpu_seconds(lambda: trained.extend(train_together([run])))
    goal = judge(lambda clip: torch.from_numpy(AdaptiveFilter(trained[0]).apply(clip.numpy())))
    steps = prototype.training_steps(
        material, crops.levelled(material.clips), np.random.default_rng(0)
    )
    spent, networks, is_as_good = 0, [], False
    while not is_as_good and len(networks) < MOST_STEPS:
        spent += cpu_seconds(lambda: networks.extend(itertools.islice(steps, STEPS_AT_ONCE)))
        reached = judge(lambda clip: networks[-1](clip[None])[0][0])
        is_as_good = reached[0] <= goal[0] and reached[2] >= goal[2] - STOI_SLACK
    figures = ["{:.0%} accepted, score {:.1f}, STOI {:.3f}".format(*own) for own in (goal, reached)]
    outcome = f"{'as good' if is_as_good else 'NOT as good'} after {len(networks)} steps"
    return ours, spent, f"{figures[0]}; plain {figures[1]}, {outcome}"


def run(options):
    results = []
    for speaker in SPEAKERS:
        results.append(measure(options, speech.material(options, speaker)))
        yield faster(f"  One speaker, {results[-1][2]}", *results[-1][:2])
    yield faster("For each speaker", *np.mean([own[:2] for own in results], axis=0), 3)
