"""Choosing and fetching, for each language, the models of a method that synthesizes."""

from collections.abc import Sequence
from dataclasses import replace

from voxveil.errors import InputError, some_of
from voxveil.methods import METHODS, get_clip_method
from voxveil.methods.base import Equipment, Sanitizer
from voxveil.methods.resynthesis import needs_converter
from voxveil.models.model import Model, Weights
from voxveil.models.selection import Selection, select_models
from voxveil.models.tts import load_tts_model
from voxveil.models.tts.kokoro_files import LANGUAGES
from voxveil.settings import Settings, goal_of
from voxveil.workflow.preparing import ready

KOKORO_COST = 0.85  # CPU seconds for a second of speech, roughly


def fetch_voices(
    settings: Settings, languages: Sequence[str], needed_by: str, remedy: str
) -> dict[str, tuple[Weights, ...]]:
    """Fetch and validate the TTS checkpoints of each of `languages`, and no others.

    The first listed voice of a language decides its back end. `conversion` takes Kokoro where it is
    listed, since two Piper voices cannot give each speaker a distinct one. `needed_by` and `remedy`
    go into the error for a language that has no voice.
    """
    models = select_models(settings.models)["voices"]
    if settings.method == "conversion":
        models = sorted(models, key=lambda model: model.architecture != "kokoro")
    served = {model: _list_languages(model) for model in models}
    candidates = {
        language: [model for model in served if language.partition("-")[0] in served[model]]
        for language in languages
    }
    if unserved := [language for language in languages if not candidates[language]]:
        raise InputError(
            f"{needed_by} has no voice for the language {some_of(unserved)}, only for "
            f"{some_of(sorted(set().union(*served.values())), 20)}. Name a Piper voice for it "
            f"under `voices` in a models file (--models), or {remedy}."
        )
    voices = {
        language: tuple(m.fetch() for m in matches if m.architecture == matches[0].architecture)
        for language, matches in candidates.items()
    }
    for language, checkpoints in voices.items():
        load_tts_model.__wrapped__(checkpoints, language)  # uncached: the driver only validates it
    return voices


def fetch_synthesis_models(
    settings: Settings, method: Sanitizer, languages: Sequence[str]
) -> dict[str, Equipment]:
    """Fetch and validate what `method` needs for each of `languages`."""
    alternatives = " or ".join(
        name
        for name in METHODS
        if goal_of(name) == goal_of(settings.method)
        and not ((other := get_clip_method(name, {})) and other.speaks)
    )
    remedy = f"use --method {alternatives}, which protect a speaker far less"
    voices = fetch_voices(settings, languages, settings.method, remedy)
    selection = select_models(settings.models)
    (encoder,) = ready(selection["encoder"])
    result = {}
    for language in languages:
        models = Equipment(encoder, voices[language])
        if method.aligns_words and not needs_converter(settings.method_settings, models):
            _check_language_known(encoder, language, settings.method)
            (aligner,) = ready([_select_aligner(selection, method, language)])
            models = replace(models, aligner=aligner)
        result[language] = models
    return result


def _list_languages(model: Model) -> set[str]:
    if model.architecture == "kokoro":
        return set(LANGUAGES)
    from voxveil.models.voices import language_of  # it imports Piper

    return {model.language or language_of(model.fetch().path)}


def _check_language_known(encoder: Weights, language: str, method_name: str) -> None:
    from whisper.tokenizer import LANGUAGES as WHISPER_LANGUAGES

    if language.partition("-")[0] not in WHISPER_LANGUAGES:
        raise InputError(
            f"{method_name} times words with {encoder.name}, which does not know the language "
            f"{language}. Correct --language, or use `sanitize --keep-timing` with a Piper voice."
        )


def _select_aligner(selection: Selection, method: Sanitizer, language: str) -> Model:
    """Return a CTC aligner where word times are kept, and otherwise the cheapest fit Whisper."""
    base_language = language.partition("-")[0]
    if method.keeps_time:
        matches = [model for model in selection["aligners"] if model.language == base_language]
        return (matches or selection["encoder"])[0]
    return selection["guide" if base_language == "en" else "encoder"][0]
