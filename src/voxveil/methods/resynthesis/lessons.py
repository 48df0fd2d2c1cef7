"""What a converter learns from: synthetic speech in disguise, and the frames behind it."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from voxveil.audio import SAMPLE_RATE, Waveform
from voxveil.audio.pitch import HIGH_VOICE, median_pitch
from voxveil.errors import ModelError
from voxveil.methods.base import Equipment
from voxveil.methods.resynthesis import script
from voxveil.methods.resynthesis.converter import sound_classes
from voxveil.methods.resynthesis.disguises import disguise
from voxveil.methods.resynthesis.hearing import FEATURE_SAMPLES, Listener, tune
from voxveil.models.split_voice import Plan, SplitVoice
from voxveil.storage import write_atomically

_PACE, _JITTER = (0.75, 1.2), 0.2
_EDGE_FRAMES = 20
_SPEEDS = ((0.75, 1.12), (0.88, 1.3))  # for a high voice and a low one
_NOISE = (0.4, 0.667)  # for the target, whose pitch is measured, and for the others
# Lessons are kept in steps of 80 ms, which is a whole number of frames on both sides.
STEP_FEATURES = 4


def frames_per_step(frame_rate: float) -> int:
    return round(STEP_FEATURES * FEATURE_SAMPLES / SAMPLE_RATE * frame_rate)


@functools.lru_cache(maxsize=1)
def _load(equipment: Equipment) -> tuple[list[SplitVoice], Listener]:
    assert equipment.encoder
    torch.set_num_threads(1)
    return [SplitVoice(voice.path) for voice in equipment.voices], Listener(equipment.encoder.path)


@dataclass(frozen=True)
class Lesson:
    """A Ray task. Nothing in it is secret, so its number is its seed."""

    destination: Path
    equipment: Equipment
    number: int
    seconds: float

    def run(self) -> None:
        voices, listener = _load(self.equipment)
        generator, examples, spoken = np.random.default_rng(self.number), [], 0.0
        while spoken < self.seconds:
            other = voices[generator.integers(min(1, len(voices) - 1), len(voices))]
            speeches, target = _read_line(voices[0], other, generator)
            spoken += len(speeches[0]) / SAMPLE_RATE
            for speech in speeches:
                speeds = _SPEEDS[median_pitch(speech) < HIGH_VOICE]
                features = listener.features(
                    disguise(speech, generator.uniform(*speeds), generator)
                )
                examples.append(_in_steps(features, target, frames_per_step(voices[0].frame_rate)))
        joined = {name: torch.cat([e[name] for e in examples], dim=-1) for name in examples[0]}
        write_atomically(self.destination, save(joined))


def _read_line(
    voice: SplitVoice, other: SplitVoice, generator: np.random.Generator
) -> tuple[list[Waveform], dict[str, torch.Tensor]]:
    """Two voices say one line on the same durations. The target is the first one's frames."""
    line = script.random_line(voice.language, generator)
    phonemes = [sound for sentence in voice.phonemes(line) for sound in sentence]
    plans = (
        voice.plan(phonemes),
        other.plan(script.with_an_accent(phonemes, other.token_of, generator)),
    )
    if len(plans[0].tokens) != len(plans[1].tokens):
        raise ModelError("The voices of one language must know the same phonemes.")
    share = generator.random()
    frames = (share * plans[0].frames + (1 - share) * plans[1].frames) * generator.uniform(*_PACE)
    frames *= generator.lognormal(0, _JITTER, len(frames))
    frames[[1, -2]] += generator.exponential(_EDGE_FRAMES, 2)
    order = Plan.order(frames)
    speeches = [
        speaker.say(plan, order, noise, generator)
        for speaker, plan, noise in zip((voice, other), plans, _NOISE, strict=True)
    ]
    return speeches, {
        "means": torch.from_numpy(plans[0].means[:, order]).half(),
        "log_deviations": torch.from_numpy(plans[0].deviations[:, order]).log().half(),
        "sounds": torch.from_numpy(sound_classes(plans[0].tokens)[order]),
        "tune": tune(speeches[0], len(order)),
    }


def _in_steps(
    features: torch.Tensor, target: dict[str, torch.Tensor], per_step: int
) -> dict[str, torch.Tensor]:
    steps = features.shape[1] // STEP_FEATURES
    shares = (torch.arange(steps * per_step) + 0.5) * STEP_FEATURES / per_step / features.shape[1]
    places = (shares * len(target["sounds"])).long()
    stretched = {name: frames[..., places] for name, frames in target.items()}
    return stretched | {"features": features[:, : steps * STEP_FEATURES].half()}
