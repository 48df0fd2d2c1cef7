"""How `sanitize` treats a corpus: each clip by itself, with draws of its own from the key."""

import dataclasses
from collections.abc import Mapping, Sequence

from voxveil.corpora import Corpus
from voxveil.methods import get_clip_method
from voxveil.methods.base import Equipment
from voxveil.methods.resynthesis import ResynthesisSettings, needs_converter
from voxveil.models.model import Weights
from voxveil.pipelines.keyword_steps import REDACT
from voxveil.pipelines.steps import SANITIZE, VoiceChanger
from voxveil.release.unlinking import find_linkable_clips
from voxveil.schemas.tables import VOICE_SEPARATOR, Clip, Sanitization, StagedClip
from voxveil.settings import Settings
from voxveil.spools import Index
from voxveil.storage import fingerprint
from voxveil.workflow import converters, staging
from voxveil.workflow.job import Job
from voxveil.workflow.redacting import LISTENING_COST, Redacting
from voxveil.workflow.synthesis_models import KOKORO_COST, fetch_synthesis_models
from voxveil.workflow.treater import Plan, drop_second_treatments

_LINKED_BY_SPLIT = "its speaker has most of the unchecked clips, so its split would link it"


class Sanitizing:
    surrogates: tuple[Weights, ...] = ()

    def __init__(self, settings: Settings, corpus: Corpus) -> None:
        languages = sorted({clip.language or settings.language for clip in corpus.clips})
        method = get_clip_method(settings.method, settings.method_settings.model_dump())
        assert method
        self._settings, self._method = settings, method
        self._recipe = (
            settings.method,
            method.version,
            settings.method_settings.model_dump(exclude=set(method.unhashed_settings)),
        )
        self._equipment = (
            fetch_synthesis_models(settings, method, languages)
            if method.speaks
            else dict.fromkeys(languages, Equipment())
        )
        self._redacting = (
            Redacting(settings, corpus, languages) if settings.content.active else None
        )
        models = [model for equipment in self._equipment.values() for model in equipment.models]
        models += self._redacting.models if self._redacting else []
        self.other_models = tuple(dict.fromkeys(models))

    def plan(self, job: Job, manifest: Sequence[Clip]) -> Plan:
        return self._plan_clips(job, manifest, {})

    def build_voice_changer(self, job: Job) -> VoiceChanger:
        """Return the transform that workers run, after training any converter that it lacks."""
        settings = self._settings
        return VoiceChanger(
            settings.method,
            settings.method_settings,
            {language: self._add_converter(job, language) for language in self._equipment},
            job.workspace.key.subkey("sanitize", fingerprint(self._recipe, settings.keep_speakers)),
        )

    def _plan_clips(
        self, job: Job, manifest: Sequence[Clip], voice_paths: Mapping[str, str]
    ) -> Plan:
        """`voice_paths` gives the stored pseudo-voice of each utterance id that has one."""
        settings, redacting = self._settings, self._redacting
        if redacting:
            redacting.refuse_kept_keywords(job)

        if not job.linked:
            linkable_ids = find_linkable_clips(job.kept(manifest))
            job.dropped.add(dict.fromkeys(linkable_ids, _LINKED_BY_SPLIT), "ingest")

        def get_voice_owner(clip: Clip) -> str | None:
            return clip.speaker_id if self._method.draws_voices and job.linked else None

        def compute_transform_id(clip: Clip) -> str:
            voice_path = voice_paths.get(clip.utterance_id)
            # Labels that once linked a clip would link it for good, so changing them is a new copy.
            return (f"{voice_path}{VOICE_SEPARATOR}" if voice_path else "sanitized/") + fingerprint(
                self._recipe,
                settings.keep_speakers,
                [model.sha256 for model in self._equipment[clip.language].models],
                clip.sha256,  # its draws come from it
                self._method.heeds(clip, settings.method_settings),
                *(redacting.heeds(clip) if redacting else ()),
                *filter(None, [get_voice_owner(clip)]),
            )

        treatments = Index((c.utterance_id, compute_transform_id(c)) for c in job.kept(manifest))
        drop_second_treatments(
            job, manifest, lambda c: treatments[c.utterance_id], "listed with another transcript"
        )
        cost = self._method.cost + (LISTENING_COST if redacting else 0)
        if any(model.architecture == "kokoro" for model in self.other_models):
            cost += KOKORO_COST * self._method.speaks

        def build_request(clip: Clip) -> Sanitization:
            return Sanitization(
                *staging.place(job, clip, treatments[clip.utterance_id]),
                clip.language,
                clip.text,
                clip.sex,
                voice_owner=get_voice_owner(clip),
                voice_path=voice_paths.get(clip.utterance_id),
            )

        def transform_clips(speaker_ids: set[str] | None) -> Mapping[str, StagedClip]:
            kept, changer = job.kept(manifest), self.build_voice_changer(job)
            work = (
                (clip, build_request(clip))
                for clip in kept
                if speaker_ids is None or clip.speaker_id in speaker_ids
            )
            if redacting:
                return redacting.stage(job, kept, work, changer, cost)
            return staging.stage(job, SANITIZE.given(changer=changer), work, cost)

        results = (REDACT if redacting else SANITIZE).writes
        return Plan(treatments, set(), transform_clips, results, cost, self._training_seconds())

    def _training_seconds(self) -> float:
        if not isinstance(settings := self._settings.method_settings, ResynthesisSettings):
            return 0
        return sum(
            converters.seconds_to_obtain(models, settings)
            for models in self._equipment.values()
            if needs_converter(settings, models)
        )

    def _add_converter(self, job: Job, language: str) -> Equipment:
        models, settings = self._equipment[language], self._settings.method_settings
        if not (isinstance(settings, ResynthesisSettings) and needs_converter(settings, models)):
            return models
        return dataclasses.replace(models, converter=converters.obtain(job, models, settings))
