"""Resynthesis: a clip is spoken again in a synthetic voice.

By default the voice supplies the rhythm (`methods.synthesis`). With `keep_timing` and a Piper
voice, the modules of this package convert the clip frame by frame.
"""

from dataclasses import replace

from pydantic import Field

from voxveil.methods.base import Disguise, Equipment, Sanitizer
from voxveil.validation import Validated


class ResynthesisSettings(Validated):
    use_transcripts: bool = True
    converter_minutes: float = Field(20, ge=0.1, le=600)
    keep_timing: bool = False


METHOD = Sanitizer(
    version=2,
    settings=ResynthesisSettings,
    load="voxveil.methods.resynthesis:load_transform",
    cost=0.12,
    speaks=True,
    keeps_time=False,
    aligns_words=True,
    draws_voices=True,
    unhashed_settings=frozenset({"converter_minutes", "keep_timing"}),
    heeds=lambda clip, settings: settings.use_transcripts and clip.text,
    limits=(
        "Synthetic voices speak, with their own rhythm. Each clip keeps its words, the positions "
        "of its phrase breaks and its phrase-level intonation, so its lengths and word times are "
        "no sample of how people speak."
    ),
)

TIMED_METHOD = replace(
    METHOD,
    version=1,
    cost=0.15,
    keeps_time=True,
    draws_voices=False,
    unhashed_settings=frozenset({"keep_timing"}),
    limits=(
        "A public synthetic voice speaks. Each clip keeps its length, word times and intonation, "
        "which tell something of a speaker, and more as clips are pooled."
    ),
)


def needs_converter(settings: Validated, models: Equipment) -> bool:
    """Return whether `settings` and the TTS back end in `models` need a trained converter."""
    is_timed = isinstance(settings, ResynthesisSettings) and settings.keep_timing
    return is_timed and models.voices[0].architecture == "piper"


def load_transform(settings: ResynthesisSettings, models: Equipment) -> Disguise:
    if needs_converter(settings, models):
        from voxveil.methods.resynthesis.conversion import load

        return load(settings, models)
    from voxveil.methods.synthesis.rendering import load_renderer

    return load_renderer(
        models, use_transcripts=settings.use_transcripts, keep_timing=settings.keep_timing
    )
