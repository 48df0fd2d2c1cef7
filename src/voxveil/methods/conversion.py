"""Conversion: each speaker's words, word times and intonation, in one stable pseudo-voice."""

import numpy as np

from voxveil.errors import ShortfallError
from voxveil.methods.base import (
    Disguise,
    Equipment,
    Material,
    Method,
    MethodSettings,
    Sanitizer,
    Tensors,
    Training,
)
from voxveil.models.tts.base import VoiceDraw

_LIMITS = (
    "A synthetic voice speaks for each speaker. Each clip keeps its length, word times and "
    "phrase-level intonation, which a cloner may copy, and sounds that are not words are lost."
)


class ConversionSettings(MethodSettings):
    use_transcripts: bool = True


METHOD = Method(
    version=1,
    settings=ConversionSettings,
    trainer="voxveil.methods.conversion:draw_speaker_voice",
    load=None,
    cost=0.25,
    training_cost=0.5,
    limits=_LIMITS,
    renderer=Sanitizer(
        version=1,
        settings=ConversionSettings,
        load="voxveil.methods.conversion:load_transform",
        cost=0.25,
        limits=_LIMITS,
        speaks=True,
        aligns_words=True,
        draws_voices=True,
        heeds=lambda clip, settings: settings.use_transcripts and clip.text,
    ),
)


def draw_speaker_voice(
    material: Material, settings: ConversionSettings, generator: np.random.Generator
) -> Training:
    """Draw a pseudo-voice that avoids the speaker's median F0. No ASV model takes part."""
    from voxveil.audio.pitch import track_pitch  # SciPy is slow to import

    yield from ()
    pitch = np.concatenate([track_pitch(clip) for clip in material.clips])
    if not pitch.any():
        raise ShortfallError("the speaker's clips hold no voiced speech")
    draw = VoiceDraw.from_generator(generator)
    return {
        "values": np.array(draw.values, np.float32).clip(max=1 - 1e-7),
        "avoided_pitch_hz": np.median(pitch[pitch > 0], keepdims=True),
    }


def parse_speaker_voice(tensors: Tensors) -> VoiceDraw:
    """Return the draw that `draw_speaker_voice` stored."""
    return VoiceDraw(tuple(tensors["values"].tolist()), tensors["avoided_pitch_hz"].item())


def load_transform(settings: ConversionSettings, models: Equipment) -> Disguise:
    from voxveil.methods.synthesis.rendering import load_renderer

    return load_renderer(models, use_transcripts=settings.use_transcripts, keep_timing=True)
