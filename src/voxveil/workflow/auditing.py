"""Stage audit: gather the evidence on what would ship, judge it, and write the report."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from voxveil.audit.evidence import AuditModels, Evidence
from voxveil.audit.sample import choose_parts, choose_speakers
from voxveil.audit.settings import MIN_SPEAKERS
from voxveil.audit.verdict import Verdict, reach_verdict
from voxveil.errors import InputError, some_of
from voxveil.methods.base import Sanitizer
from voxveil.pipelines.steps import VoiceChanger
from voxveil.schemas.audit_tables import AUDIT, FIGURES, SCORES, SPEAKER_FIGURES, UTILITY
from voxveil.schemas.tables import Clip
from voxveil.spools import Index, spool
from voxveil.storage import remove, write_atomically
from voxveil.workflow import gathering
from voxveil.workflow.job import Job

STAGE = "audit"
REPORT_FILE = "report.html"
SUMMARY_FILE = "summary.json"


def was_refused(job: Job) -> bool:
    """Whether the work folder's last audit failed."""
    path = job.workspace.root / AUDIT / SUMMARY_FILE
    return path.exists() and not json.loads(path.read_bytes())["passed"]


def forget_last_pass(job: Job) -> None:
    """An old pass must never stand beside new audio. A refusal stays until an audit replaces it."""
    if not was_refused(job):
        remove(job.workspace.root / AUDIT)


def sampled_speakers(job: Job, clips: Sequence[Clip], models: AuditModels) -> set[str]:
    """Refuses a corpus that could not be judged, before anything is trained for it."""
    speakers = choose_speakers(
        job.kept(clips), job.settings.audit.audit_speakers, job.workspace.key
    )
    calibrated = any(judge.calibration for judge in models.judges)
    if len(speakers) < MIN_SPEAKERS and (job.settings.goal == "sanitize" or not calibrated):
        lacking = "the gates rest on one" if calibrated else "no judge has a stored calibration"
        raise InputError(
            f"Under {MIN_SPEAKERS} speakers an EER means nothing, and {lacking}; here there are "
            f"{len(speakers)}. Add speakers, or publish unaudited with --skip-audit."
        )
    return speakers


def audit(
    job: Job,
    models: AuditModels,
    clips: Sequence[Clip],
    treated: Mapping[str, Path],
    speakers: set[str],
    real_time_coefficient: float | None = None,
    method: Sanitizer | None = None,
    changer: VoiceChanger | None = None,
) -> Verdict:
    """Checks every clip in `treated`, and attacks a sample of those of `speakers`.

    `method` is what transformed each clip, if it is known and is no perturbation. Where it draws
    pseudo-voices, `changer` runs it again for the sides of a trial that would share one.
    """
    from voxveil.audit.report import render_report  # Matplotlib takes a second to import

    settings, root = job.settings, job.workspace.root
    shipping = spool(clip for clip in clips if clip.utterance_id in treated)
    faults = gathering.check_every_clip(job, shipping, treated)
    audible = [
        c for c in shipping if c.speaker_id in speakers and faults.get(c.utterance_id) != "unusable"
    ]
    if not audible:
        raise InputError(f"No treated clip can be audited: {some_of(faults)} are unusable.")
    evidence = Evidence(
        goal=settings.goal,
        settings=settings.audit,
        models=models,
        clips_checked=len(shipping),
        speakers_found=len(Index.of(clip.speaker_id for clip in job.kept(clips))),
        faults=faults,
        real_time_coefficient=real_time_coefficient,
        linked=settings.keep_speakers,
        is_synthesized=bool(method and method.speaks),
        parts=choose_parts(audible, settings.audit, job.workspace.key),
    )
    gathering.gather(job, evidence, treated, changer)
    verdict = reach_verdict(evidence)

    job.write(FIGURES, verdict.figures.rows, STAGE)
    job.write(SPEAKER_FIGURES, verdict.figures.by_speaker, STAGE)
    job.write(SCORES, (row for table in verdict.scores for row in table.rows(evidence)), STAGE)
    job.write(UTILITY, evidence.utility, STAGE)
    write_atomically(root / AUDIT / REPORT_FILE, render_report(verdict, root).encode())
    write_atomically(root / AUDIT / SUMMARY_FILE, json.dumps(verdict.summary(), indent=2).encode())
    return verdict
