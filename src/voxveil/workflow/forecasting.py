"""`--dry-run`: what a job would do, and about how long it would take. It decodes no audio."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.readers import open_reader
from voxveil.audio.sources import source_sha256, split_source
from voxveil.errors import ClipError
from voxveil.schemas.audit_cache import CACHE
from voxveil.schemas.tables import LEDGER, MANIFEST, PROBES, Clip, Probe
from voxveil.spools import Index, spool
from voxveil.storage import file_status, files_under, fingerprint
from voxveil.workflow import freezing, ingestion, staging
from voxveil.workflow.job import Job
from voxveil.workflow.treater import Treater, drop_second_speakers

STAGE = "forecast"

_HEADERS_READ = 50
# CPU seconds with the compact models, roughly.
_TO_START = 4
_TO_DECODE = 0.0005  # a second of speech; treating and checking each decode it again
_TO_AUDIT_A_SPEAKER = 45


@dataclass(frozen=True)
class Forecast:
    out: Path
    layout: str
    found: int
    withdrawn: int
    known_to_drop: int
    to_decode: int
    to_train: int  # speakers
    to_treat: int
    hours_to_treat: float
    to_remove: int  # clips that were last published, and would not be now
    to_replace: int  # published clips whose audio would change, which takes --replace
    to_audit: int  # speakers
    seconds: int


def forecast(job: Job, treater: Treater) -> Forecast:
    settings = job.settings
    manifest, to_decode, seconds_to_decode = _likely_manifest(job)
    plan, kept = treater.plan(job, manifest), job.kept(manifest)
    finished = staging.finished(job.workspace, plan.results)
    results = spool(
        None if name in plan.untrained else finished.get(staging.place(job, clip, name)[0])
        for clip in kept
        for name in [plan.treatments[clip.utterance_id]]
    )
    pending = spool(clip for clip, row in zip(kept, results, strict=True) if row is None)
    speech = sum(clip.duration_s or 0 for clip in pending)
    # What this work folder has measured is better than a rough figure.
    measured = spool(row for row in results if row and row.duration_s)
    spoken = sum(row.duration_s or 0 for row in measured)
    pace = sum(row.compute_s for row in measured) / spoken if spoken > 600 else plan.cost

    to_audit = 0
    if not settings.skip_audit:
        to_audit = min(settings.audit.audit_speakers, len(Index.of(c.speaker_id for c in kept)))
    # Speakers with nothing new have been judged before, unless the last run was not audited.
    changed = Index.of(clip.speaker_id for clip in pending)
    judged = any(files_under(job.workspace.root / CACHE / "audio", missing_ok=True))
    work = seconds_to_decode * _TO_DECODE + plan.training_seconds + speech * (pace + 3 * _TO_DECODE)
    work += _TO_AUDIT_A_SPEAKER * (min(to_audit, len(changed)) if judged else to_audit)
    starts = 1 + sum(map(bool, (to_decode, plan.untrained, pending))) + 4 * bool(to_audit)
    names = Index.of(clip.utterance_id for clip in kept)
    released = (entry for entry in job.read(LEDGER, STAGE) if entry.released_path)
    assert settings.out
    return Forecast(
        out=settings.out,
        layout=job.corpus.layout_name,
        found=len(manifest),
        withdrawn=len(job.dropped.withdrawn),
        known_to_drop=len(job.dropped.reasons) + sum(bool(row and row.reason) for row in results),
        to_decode=to_decode,
        to_train=len(plan.untrained),
        to_treat=len(pending),
        hours_to_treat=round(speech / 3600, 4),
        to_remove=sum(entry.utterance_id not in names for entry in released),
        to_replace=freezing.count_altered(job, manifest, plan),
        to_audit=to_audit,
        seconds=round(starts * _TO_START + work / settings.workers),
    )


def _likely_manifest(job: Job) -> tuple[Sequence[Clip], int, float]:
    """Takes each clip that is new for usable. Also gives how many those are, and their seconds."""
    probes, pending = ingestion.known_probes(job, job.read(PROBES, STAGE))
    earlier = job.read(MANIFEST, STAGE)
    lengths = Index((str(clip.sha256), clip.duration_s) for clip in earlier)
    per_byte, seconds = _seconds_per_byte(pending), 0.0
    ids = Index.of(clip.utterance_id for clip in earlier)
    seen = Index.of(c.source for c in job.corpus.clips if c.utterance_id in ids)
    for own in pending:
        source, (_, span) = own.file.source_path, split_source(own.file.source_path)
        # One that was only copied or touched has the checksum that it had.
        sha256 = source_sha256(source) if source in seen else 2 * fingerprint(source)
        guess = own.size * per_byte if span.end is None else span.end - span.start
        length = lengths.get(sha256) or guess
        probes[source] = Probe(source, own.file.stamp, sha256, length, "ok", None)
        seconds += length
    manifest = ingestion.manifest_of(job, probes)
    ingestion.account_for(job, manifest)
    drop_second_speakers(job, manifest)
    return manifest, len(pending), seconds


def _seconds_per_byte(pending: Sequence[ingestion.Unprobed]) -> float:
    seconds = size = 0.0
    for own in random.Random(0).sample(pending, min(len(pending), _HEADERS_READ)):
        path = split_source(own.file.source_path)[0]
        with contextlib.suppress(ClipError, PermissionError), open_reader(path) as reader:
            if reader.declared_seconds:
                file_size = file_status(path).size
                # A header may claim any length, but no codec packs a second into under 500 bytes.
                seconds += min(reader.declared_seconds, file_size / 500)
                size += file_size
    return seconds / size if size else 1 / (2 * SAMPLE_RATE)
