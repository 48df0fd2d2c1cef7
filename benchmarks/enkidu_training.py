"""Training the paper's UFP beside a literal Algorithm 1, to the same held-out similarity.

The literal one hears every training clip in each step. It stops as soon as it is as good as
voxveil's result, or after the paper's number of steps.
"""

import numpy as np
import torch

from benchmarks import speech
from benchmarks.timing import cpu_seconds, faster
from tests.literal_enkidu import literal_tiler
from voxveil.audio.levels import speech_level
from voxveil.methods.enkidu import EnkiduSettings, training
from voxveil.methods.enkidu.pattern import Pattern
from voxveil.methods.enkidu.settings import BINS, REFERENCE_LEVEL
from voxveil.methods.enkidu.tiler import Tiler, tile_count
from voxveil.methods.together import train_together

SETTINGS, SPEAKERS = EnkiduSettings(), (-1, -2, -3)


def literal_steps(clips, encoder, random):
    """Yields the patch after each step."""
    length = SETTINGS.frame_length
    patch = torch.tensor(random.standard_normal((2, BINS, length), np.float32), requires_grad=True)
    optimiser = torch.optim.AdamW(
        [patch], training.LEARNING_RATE, weight_decay=training.WEIGHT_DECAY
    )
    levelled = [torch.from_numpy(c * (REFERENCE_LEVEL / speech_level(c))) for c in clips]
    for _ in range(SETTINGS.steps):
        optimiser.zero_grad()
        for clip in levelled:
            shift = int(random.integers(length))
            mask = random.random(tile_count(len(clip), length, shift) + 1) >= SETTINGS.mask_ratio
            mask[random.integers(len(mask) - 1)] = True
            tiled = literal_tiler(clip, patch, SETTINGS.noise_level, shift, mask)
            heard = training.draw_augmentation(1, len(tiled), random)(tiled[None], torch.ones(1, 1))
            loss = training.feature_loss(encoder(heard), encoder(clip[None]))
            (loss + SETTINGS.perception_weight * training.perception_loss(tiled - clip)).backward()
        optimiser.step()
        yield patch.detach()


def measure(material):
    (encoder,), trained = material.surrogates.values(), []

    def similarity(period):
        apply = Pattern({"period": period, "speech_level": np.ones(1)}).apply
        return np.mean([encoder.embed(c) @ encoder.embed(apply(c)) for c in material.held_out])

    run = training.train(material, SETTINGS, np.random.default_rng(0))
    ours = cpu_seconds(lambda: trained.extend(train_together([run])))
    goal, reached, spent, patches = similarity(trained[0]["period"]), 1, 0, []
    steps = literal_steps(material.clips, encoder, np.random.default_rng(0))
    while reached > goal and len(patches) < SETTINGS.steps:
        spent += cpu_seconds(lambda: patches.append(next(steps)))
        reached = similarity(Tiler(patches[-1], SETTINGS.noise_level).period().numpy())
    return ours, spent, f"similarity {goal:.3f}; literal {reached:.3f} after {len(patches)} steps"


def run(options):
    results = []
    for speaker in SPEAKERS:
        results.append(measure(speech.material(options, speaker, surrogates=1)))
        yield faster(f"  One speaker, {results[-1][2]}", *results[-1][:2])
    yield faster("For each speaker", *np.mean([own[:2] for own in results], axis=0), 4)
