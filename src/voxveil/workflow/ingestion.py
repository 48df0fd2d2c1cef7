"""Stage ingest: decode every clip that is new or changed, and write the manifest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import NO_SUCH_CHANNEL
from voxveil.corpora.base import Listed
from voxveil.errors import ClipError, InputError
from voxveil.pipelines.sharding import run_step
from voxveil.pipelines.steps import PROBE, may_pass_next_time, unusable
from voxveil.schemas.tables import MANIFEST, PROBES, WITHDRAWN, Clip, Probe, SourceFile
from voxveil.spools import Index, grouped, spool
from voxveil.storage import Statuses
from voxveil.workflow import decoder_migration
from voxveil.workflow.job import Job
from voxveil.workflow.overlaps import overlapping
from voxveil.workflow.segments import record_segments

STAGE = "ingest"
MAX_FILE_BYTES = 64 << 30

_BYTES_PER_CPU_SECOND = 16e6  # a rough guess, only to size the shards
_SECONDS_TO_OPEN = 0.003


@dataclass(frozen=True, slots=True)
class Unprobed:
    file: SourceFile
    size: float  # about how many of its file's bytes are its own


def build_manifest(job: Job) -> Sequence[Clip]:
    stored = job.read(PROBES, STAGE)
    probes, pending = known_probes(job, stored)
    seconds = (own.size / _BYTES_PER_CPU_SECOND + _SECONDS_TO_OPEN for own in pending)
    fresh = run_step(
        PROBE, spool(own.file for own in pending), seconds, job.workspace, job.settings
    )
    probes.update((row.source_path, row) for row in fresh)
    job.done[STAGE] = len(fresh)
    outdated = decoder_migration.select_outdated_probes(stored)
    decoder_migration.invalidate_misread_results(job, outdated, probes)
    job.write(PROBES, probes.values(), STAGE)
    decoder_migration.handle_frozen_misread_audio(job)
    record_segments(job, probes)
    manifest = manifest_of(job, probes)
    job.write(MANIFEST, manifest, STAGE)
    account_for(job, manifest)
    return manifest


def known_probes(job: Job, stored: Sequence[Probe]) -> tuple[Index[Probe], Sequence[Unprobed]]:
    """By source. The rest are new or changed, and come file by file."""
    reusable = (row for row in stored if not may_pass_next_time(row.reason))
    known = Index((f"{row.stamp} {row.source_path}", row) for row in reusable)
    probes: Index[Probe] = Index()

    def unknown() -> Iterator[Unprobed]:
        status_of = Statuses()
        for clip in job.corpus.clips:
            if job.withdrawals.cover(clip.speaker_id, clip.utterance_id):
                continue
            source = clip.source
            try:
                size, stamp = _size_and_stamp(clip, status_of)
            except ClipError as error:
                probes[source] = unusable(SourceFile(source, "none"), str(error))
                continue
            if probe := known.get(f"{stamp} {source}"):
                probes[source] = probe
            else:
                yield Unprobed(SourceFile(source, stamp), size)

    return probes, spool(own[0] for _, own in grouped(unknown(), lambda own: own.file.source_path))


def manifest_of(job: Job, probes: Mapping[str, Probe]) -> Sequence[Clip]:
    manifest = spool(_row(job, clip, probes.get(clip.source)) for clip in job.corpus.clips)
    if not (repeated := set(overlapping(manifest))):
        return manifest
    change: dict[str, Any] = {"status": "dropped", "reason": "it overlaps another clip of its file"}
    return spool(replace(c, **change) if c.utterance_id in repeated else c for c in manifest)


def account_for(job: Job, manifest: Sequence[Clip]) -> None:
    reasons = {clip.utterance_id: clip.reason for clip in manifest if clip.reason}
    job.dropped.withdrawn.update(name for name, reason in reasons.items() if reason == WITHDRAWN)
    job.dropped.add({name: why for name, why in reasons.items() if why != WITHDRAWN}, STAGE)


def as_withdrawn(clip: Clip) -> Clip:
    return replace(clip, text=None, sex=None, duration_s=None, status="dropped", reason=WITHDRAWN)


def _size_and_stamp(clip: Listed, status_of: Statuses) -> tuple[float, str]:
    try:
        status = status_of(clip.file)
    except ConnectionError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise ClipError("the file is missing") from None
    except OSError as error:
        raise ClipError(f"unreadable: {error.strerror}") from None
    if not status.size:
        raise ClipError("the file is empty")
    if status.size > MAX_FILE_BYTES:
        raise ClipError(f"the file is over {MAX_FILE_BYTES >> 30} GB")
    seconds = math.inf if clip.span.end is None else clip.span.end - clip.span.start
    return min(status.size, 2 * SAMPLE_RATE * seconds), decoder_migration.add_decoder_version(
        status.stamp
    )


def _row(job: Job, clip: Listed, probe: Probe | None) -> Clip:
    # It tells of a table that counts from 1, whose other rows would each get the wrong speaker.
    if probe and probe.reason == NO_SUCH_CHANNEL:
        raise InputError(
            f"{clip.path} has no channel {clip.span.channel}. Channels count from 0: the left one "
            "is 0, and the right one 1. Correct the corpus."
        )
    row = Clip(
        utterance_id=clip.utterance_id,
        speaker_id=clip.speaker_id,
        session_id=clip.session_id,
        source_path=clip.file,
        text=clip.text,
        language=clip.language or job.settings.language,
        sex=clip.sex,
        splits=list(clip.splits),
        sha256=probe.sha256 if probe else None,
        duration_s=probe.duration_s if probe else None,
        status=probe.status if probe else "dropped",
        reason=probe.reason if probe else None,
        start_s=clip.span.start or None,
        end_s=clip.span.end,
        channel=clip.span.channel,
    )
    is_withdrawn = job.withdrawals.cover(row.speaker_id, row.utterance_id, row.sha256, row.source)
    return as_withdrawn(row) if is_withdrawn else row
