"""The order of the stages. Options are the command line's, with underscores."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from voxveil.audit.evidence import AuditModels
from voxveil.audit.settings import Goal
from voxveil.audit.verdict import Verdict
from voxveil.corpora import Corpus
from voxveil.errors import InputError, RefusedError, some_of
from voxveil.methods import PROTECTORS, SANITIZERS, get_clip_method
from voxveil.pipelines.steps import may_pass_next_time
from voxveil.release.destination import inspect_destination
from voxveil.schemas.keyword_tables import SUBSTITUTIONS
from voxveil.schemas.tables import Clip, StagedClip
from voxveil.settings import Settings, goal_of
from voxveil.spools import Index, spool
from voxveil.validation import AnyPath
from voxveil.workflow import (
    auditing,
    freezing,
    ingestion,
    matching,
    preparing,
    publishing,
    records,
    training,
)
from voxveil.workflow.converting import Converting
from voxveil.workflow.forecasting import Forecast, forecast
from voxveil.workflow.job import Job
from voxveil.workflow.protecting import Protecting
from voxveil.workflow.sanitizing import Sanitizing
from voxveil.workflow.starting import open_source, start, unchanged
from voxveil.workflow.summary import Summary, summarise
from voxveil.workflow.treater import Plan, Treater, drop_second_speakers

__all__ = [
    "Forecast",
    "Summary",
    "evaluate",
    "ingest",
    "protect",
    "sanitize",
    "train",
    "try_protection",
]


def ingest(corpus: AnyPath, work: AnyPath, **options: Any) -> Summary:
    """Lists and decodes a corpus into the work folder's manifest."""
    # Nothing is released, so any share of bad clips is only reported.
    settings = Settings.of(corpus=corpus, work=work, **{"max_dropped": 1, **options})
    with start("ingest", settings, open_source(settings)) as job:
        return summarise(job, ingestion.build_manifest(job))


def train(corpus: AnyPath, work: AnyPath, **options: Any) -> Summary:
    """Ingests, and trains a perturbation for each speaker who has none yet."""
    settings = _settings_for("protect", corpus=corpus, work=work, **options)
    source = open_source(settings)
    protecting = _build_protector(settings, source)
    with start("train", settings, source) as job:
        manifest = _manifest_to_treat(job)
        training.train(job, protecting.plan_training(job, manifest))
        return summarise(job, manifest)


@overload
def protect(
    corpus: AnyPath, out: AnyPath, *, dry_run: Literal[True], **options: Any
) -> Forecast: ...
@overload
def protect(corpus: AnyPath, out: AnyPath, **options: Any) -> Summary: ...
def protect(corpus: AnyPath, out: AnyPath, **options: Any) -> Summary | Forecast:
    """Publishes a copy of the corpus that resists cloning at `out`, or raises RefusedError."""
    return _release(_settings_for("protect", corpus=corpus, out=out, **options))


@overload
def sanitize(
    corpus: AnyPath, out: AnyPath, *, dry_run: Literal[True], **options: Any
) -> Forecast: ...
@overload
def sanitize(corpus: AnyPath, out: AnyPath, **options: Any) -> Summary: ...
def sanitize(corpus: AnyPath, out: AnyPath, **options: Any) -> Summary | Forecast:
    """Publishes a copy of the corpus that hides who speaks at `out`, or raises RefusedError."""
    return _release(_settings_for("sanitize", corpus=corpus, out=out, **options))


def _release(settings: Settings) -> Summary | Forecast:
    assert settings.out
    source = open_source(settings)
    inputs = "" if settings.dry_run else records.stamp_inputs(settings, source)
    if inputs and (summary := unchanged(settings, inputs)):
        return summary
    previous = inspect_destination(settings.out)
    treater = _treater(settings, source)
    models = None if settings.skip_audit else _audit_models(settings, source, treater)
    with start(settings.goal, settings, source) as job:
        inherited = freezing.check_predecessor(job, previous)
        if settings.dry_run:
            return forecast(job, treater)
        manifest = _manifest_to_treat(job)
        plan = treater.plan(job, manifest)
        freezing.check_frozen(job, manifest, plan, previous)
        auditing.forget_last_pass(job)
        verdict = None
        if models:
            sample = auditing.sampled_speakers(job, manifest, models)
            # The sample is judged before the rest of a large corpus is paid for.
            if any(clip.speaker_id not in sample for clip in job.kept(manifest)):
                _require_pass(_try_sample(job, models, treater, manifest, plan, sample))
                auditing.forget_last_pass(job)
        staged = plan.treat(None)
        if models:
            sample = auditing.sampled_speakers(job, manifest, models)  # some may have been dropped
            verdict = _audit_staged(job, models, treater, manifest, staged, sample)
            _require_pass(summarise(job, manifest, verdict=verdict))
        release = publishing.publish_release(
            job, manifest, plan, staged, treater, inherited, verdict
        )
        summary = summarise(job, manifest, release, verdict)
        if not job.training_failures and not any(map(may_pass_next_time, summary.drop_reasons)):
            records.note_release(job.workspace, inputs, summary)
        return summary


def try_protection(corpus: AnyPath, work: AnyPath, **options: Any) -> Summary:
    """Treats and audits the audit's sample alone, by any method. It publishes nothing."""
    settings = Settings.of(corpus=corpus, work=work, **options)
    source = open_source(settings)
    treater = _treater(settings, source)
    models = _audit_models(settings, source, treater)
    with start("trial", settings, source) as job:
        manifest = _manifest_to_treat(job)
        plan = treater.plan(job, manifest)
        auditing.forget_last_pass(job)
        sample = auditing.sampled_speakers(job, manifest, models)
        return _try_sample(job, models, treater, manifest, plan, sample)


def evaluate(corpus: AnyPath, processed: AnyPath, work: AnyPath, **options: Any) -> Summary:
    """Audits a voxveil release, or any tool's output with the corpus's file names.

    Raises RefusedError if it fails a gate.
    """
    options = {"max_dropped": 1, "corpus": corpus, "processed": processed, "work": work} | options
    settings = Settings.of(**options)
    assert settings.processed
    source = open_source(settings)
    own = matching.read_own_release(settings.processed) or {}
    goal = options.get("goal") or goal_of(own.get("method", ""))
    if own and str(goal).lower() == "sanitize":
        settings = Settings.of(**options | {"goal": goal, "keep_speakers": own.get("linked", True)})
    steered = [model["sha256"] for model in own.get("surrogates", [])]
    models = preparing.ready_audit(settings, source, steered)
    method = get_clip_method(own["method"], own["settings"]) if own else None
    sanitizer = None
    if method and method.draws_voices and settings.goal == goal_of(own["method"]) == "sanitize":
        sanitizer = _rebuild_sanitizer(settings, source, own)
    with start("evaluate", settings, source) as job:
        manifest = ingestion.build_manifest(job)
        assert settings.processed
        treated = matching.match(job, manifest, settings.processed)
        if own.get("words_replaced"):
            job.substitutions.update(
                (row.utterance_id, row)
                for row in job.read(SUBSTITUTIONS, matching.STAGE)
                if row.originals
                and treated.get(row.utterance_id) == settings.processed / row.released_path
            )
        auditing.forget_last_pass(job)
        clips = spool(clip for clip in manifest if clip.utterance_id in treated)
        sample = auditing.sampled_speakers(job, clips, models)
        changer = sanitizer.build_voice_changer(job) if sanitizer else None
        verdict = auditing.audit(job, models, clips, treated, sample, None, method, changer)
        return _require_pass(summarise(job, manifest, verdict=verdict))


def _settings_for(command: Goal, **options: Any) -> Settings:
    settings = Settings.of(
        **{"goal": command} | {k: v for k, v in options.items() if v is not None}
    )
    if settings.goal != command:
        raise InputError(f"{command} is judged by its own gates. Leave `goal` out.")
    if (owner := goal_of(settings.method)) != command:
        raise InputError(f"{settings.method} is a method of `voxveil {owner}`. Run that instead.")
    return settings


def _treater(settings: Settings, corpus: Corpus) -> Treater:
    if settings.method in SANITIZERS:
        return Sanitizing(settings, corpus)
    return _build_protector(settings, corpus)


def _build_protector(settings: Settings, corpus: Corpus) -> Protecting | Converting:
    if PROTECTORS[settings.method].renderer:
        return Converting(settings, corpus)
    return Protecting(settings)


def _rebuild_sanitizer(
    settings: Settings, corpus: Corpus, description: dict[str, Any]
) -> Sanitizing:
    """Return the sanitizer that made a release, after checking that its models are the same."""
    method = description["method"]
    method_settings = SANITIZERS[method].settings.parse(description["settings"])
    update = {"method": method, "method_settings": method_settings}
    sanitizer = Sanitizing(settings.model_copy(update=update), corpus)
    used = {model["sha256"] for model in description["other_models"]}
    if different := some_of(m.name for m in sanitizer.other_models if m.sha256 not in used):
        raise InputError(
            f"The audit synthesizes some trials again, but the release was not made with "
            f"{different}. Give the --models and the corpus that it was made with."
        )
    return sanitizer


def _audit_models(settings: Settings, corpus: Corpus, treater: Treater) -> AuditModels:
    return preparing.ready_audit(settings, corpus, [model.sha256 for model in treater.surrogates])


def _manifest_to_treat(job: Job) -> Sequence[Clip]:
    manifest = ingestion.build_manifest(job)
    drop_second_speakers(job, manifest)
    return manifest


def _try_sample(
    job: Job,
    models: AuditModels,
    treater: Treater,
    manifest: Sequence[Clip],
    plan: Plan,
    sample: set[str],
) -> Summary:
    verdict = _audit_staged(job, models, treater, manifest, plan.treat(sample), sample)
    return summarise(job, manifest, verdict=verdict)


def _audit_staged(
    job: Job,
    models: AuditModels,
    treater: Treater,
    manifest: Sequence[Clip],
    staged: Mapping[str, StagedClip],
    sample: set[str],
) -> Verdict:
    treated: Index[Path] = Index()
    seconds = spent = 0.0
    for name, row in staged.items():
        if row.duration_s:
            treated[name] = job.workspace.root / row.staged_path
            seconds, spent = seconds + row.duration_s, spent + row.compute_s
    pace = spent / seconds if seconds else None
    changer = treater.build_voice_changer(job) if isinstance(treater, Sanitizing) else None
    method = changer.clip_method if changer else None
    return auditing.audit(job, models, manifest, treated, sample, pace, method, changer)


def _require_pass(summary: Summary) -> Summary:
    if summary.audit and not summary.audit["passed"]:
        raise RefusedError(
            f"Refused: {len(summary.audit['failed_gates'])} gates failed"
            f"{', so nothing was published' if summary.out else ''}. See {summary.report}\n"
            f"What to try: {'; '.join(summary.audit['advice'])}.",
            summary,
        )
    return summary
