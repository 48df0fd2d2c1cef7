"""The `segments` table: the recording and span of every segment that was ever ingested."""

from collections.abc import Mapping

from voxveil.audio.sources import WHOLE, compute_span_sha256, split_source
from voxveil.errors import VoxveilError
from voxveil.pipelines.recording_steps import HASH_RECORDING
from voxveil.pipelines.sharding import run_step
from voxveil.schemas.tables import MANIFEST, RECORDINGS, SEGMENTS, Probe, Segment, SourceFile
from voxveil.spools import Index, spool
from voxveil.storage import Statuses, remove
from voxveil.workflow.job import Job
from voxveil.workspace import Workspace

_STAGE = HASH_RECORDING.stage
_BYTES_PER_CPU_SECOND = 5e8  # only sizes the shards


def load_segments(workspace: Workspace) -> Index[Segment]:
    """Return the segments by `sha256`.

    A work directory of 0.4.0 has only those of its manifest, without `recording_sha256`.
    """
    rows = workspace.read(SEGMENTS, _STAGE) or (
        Segment.from_source(clip.source, clip.sha256, clip.duration_s)
        for clip in workspace.read(MANIFEST, _STAGE)
        if clip.sha256 and clip.span != WHOLE
    )
    return Index((row.sha256, row) for row in rows)


def record_segments(job: Job, probes: Mapping[str, Probe]) -> None:
    """Store the segments among `probes`, and pass all segments to `job.withdrawals`."""
    segment_probes = spool(
        (str(path), span, probe.sha256, probe)
        for probe in probes.values()
        for path, span in [split_source(probe.source_path)]
        if probe.sha256 and span != WHOLE
    )
    if not segment_probes:
        return
    segments, get_status = load_segments(job.workspace), Statuses()
    unhashed_files = Index(
        (path, SourceFile(path, probe.stamp))
        for path, _, sha256, probe in segment_probes
        if not (sha256 in segments and segments[sha256].recording_sha256)
    )
    costs_s = (get_status(path).size / _BYTES_PER_CPU_SECOND for path in unhashed_files)
    recordings = run_step(
        HASH_RECORDING, spool(unhashed_files.values()), costs_s, job.workspace, job.settings
    )
    checksums = Index((row.source_path, row.sha256) for row in recordings)
    for path, span, sha256, probe in segment_probes:
        recording_sha256 = checksums.get(path) or str(segments[sha256].recording_sha256)
        if compute_span_sha256(recording_sha256, span) != sha256:
            raise VoxveilError(f"{path} changed during the run. Run the same command again.")
        segments[sha256] = Segment.from_source(
            probe.source_path, sha256, probe.duration_s, recording_sha256
        )
    job.write(SEGMENTS, segments.values(), _STAGE)
    remove(job.workspace.folder(RECORDINGS))
    job.withdrawals.segments = segments
