"""Fetching and trying every model that a run needs, before any of its work is paid for."""

import functools
from collections.abc import Collection, Iterable

from voxveil.audit.evidence import AuditModels
from voxveil.corpora import Corpus
from voxveil.errors import InputError, ModelError, some_of
from voxveil.models.cloners.process import ClonerError, ClonerProcess
from voxveil.models.model import Model, Weights
from voxveil.models.selection import select_models
from voxveil.pipelines.sharding import warm_up
from voxveil.settings import Settings


def _fetch(models: Iterable[Model]) -> tuple[Weights, ...]:
    return tuple(model.fetch() for model in dict.fromkeys(models))


def ready(models: Iterable[Model]) -> tuple[Weights, ...]:
    fetched = _fetch(models)
    for weights in fetched:
        _try_loading(weights)
    return fetched


@functools.cache
def _try_loading(weights: Weights) -> None:
    weights.load()  # a bad model must fail here, not once in each worker


def ready_recogniser(settings: Settings, languages: Iterable[str], lacking: str) -> Weights:
    """`lacking` says what is lost in a language that it does not know, and the way out."""
    (recogniser,) = _fetch(select_models(settings.models)["recogniser"])
    knows = recogniser.load().knows
    if unknown := sorted(language for language in languages if not knows(language)):
        raise InputError(
            f"The recogniser {recogniser.name} does not know the language {some_of(unknown)}, so "
            f"{lacking}."
        )
    return recogniser


def ready_audit(settings: Settings, corpus: Corpus, steered: Collection[str]) -> AuditModels:
    """`steered` holds the SHA-256 of each verifier that training saw. All the others judge."""
    warm_up("voxveil.pipelines.audit_steps", "voxveil.models.listeners", "voxveil.attacks.signal")
    selection = select_models(settings.models)
    verifiers = ready([*selection["judges"], *selection["surrogates"]])
    judges = tuple(verifier for verifier in verifiers if verifier.sha256 not in steered)
    if not judges:
        raise InputError("Every judge is a model that training saw. List another under `judges`.")
    recogniser = ready_recogniser(
        settings,
        {clip.language or settings.language for clip in corpus.clips},
        "word errors cannot be measured. Correct --language, or publish with --skip-audit",
    )
    (quality,) = ready(selection["quality"])
    # A voice that is not the speaker's may be cloned at will.
    cloners = _fetch(selection["cloners"]) if settings.goal == "protect" else ()
    for cloner in cloners:
        try:
            with ClonerProcess(cloner.command) as process:
                process.start()
        except ClonerError as error:
            raise ModelError(f"The cloner {cloner.name} does not start: {error}") from None
    surrogates = tuple(verifier for verifier in verifiers if verifier not in judges)
    return AuditModels(judges, surrogates, cloners, recogniser, quality)
