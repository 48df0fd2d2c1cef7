"""Stage transform: treated audio for every clip, kept in the work folder until it is published."""

from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeVar

from voxveil.errors import VoxveilError
from voxveil.pipelines.sharding import run_step
from voxveil.pipelines.step import Step
from voxveil.pipelines.steps import may_pass_next_time
from voxveil.release.withdrawals import Overlap
from voxveil.schemas.table import Table
from voxveil.schemas.tables import OWNERS, WITHDRAWN, Clip, Owner, StagedClip
from voxveil.spools import Index, spool
from voxveil.storage import files_under, fingerprint, remove_files
from voxveil.workflow.job import Job
from voxveil.workflow.muting import load_unmuted_checksums, mute_staged_audio
from voxveil.workspace import Workspace

Staged = TypeVar("Staged", bound=StagedClip)

STAGE = "transform"
_AUDIO = "audio"
_SECONDS_TO_OPEN = 0.003


def place(job: Job, clip: Clip, treatment: str) -> tuple[str, str, str]:
    """How a row of work begins: where the result goes, the source, and its checksum."""
    assert clip.sha256
    name = fingerprint(clip.utterance_id, clip.sha256, treatment)
    path = f"{_AUDIO}/{name[:2]}/{name}.{job.container(clip)}"
    return path, clip.source, clip.sha256


def stage(
    job: Job, step: Step[Any, Staged], work: Iterable[tuple[Clip, Any]], cost: float
) -> Index[Staged]:
    """Takes each clip with its row of work, and gives the staged audio by utterance id.

    `cost` is in CPU seconds for a second of speech.
    """
    results = finished(job.workspace, step.writes)
    staged: Index[Staged] = Index()
    overlaps: Index[Overlap] = Index()  # by staged path
    muted_checksums = load_unmuted_checksums(job.workspace)

    def unfinished() -> Iterator[tuple[Owner, float, Any]]:
        for clip, row in work:
            result = results.get(row.staged_path)
            if overlap := job.withdrawals.find_overlap(clip.speaker_id, clip.sha256):
                overlaps[row.staged_path] = overlap
            elif result and (result.reason == WITHDRAWN or result.sha256 in muted_checksums):
                result = None  # the withdrawal was undone
            if result:
                staged[clip.utterance_id] = result
            else:
                owner = Owner(
                    row.staged_path, clip.utterance_id, clip.speaker_id, row.source_sha256
                )
                yield owner, (clip.duration_s or 0) * cost + _SECONDS_TO_OPEN, row

    if pending := spool(unfinished()):
        OWNERS.append(job.workspace.folder(OWNERS), (owner for owner, *_ in pending), STAGE)
        rows, seconds = spool(row for *_, row in pending), (own for _, own, _ in pending)
        fresh = run_step(step, rows, seconds, job.workspace, job.settings)
        for (owner, *_), result in zip(pending, fresh, strict=True):
            results[owner.staged_path] = staged[owner.utterance_id] = result
        job.done[STAGE] += len(fresh)
        job.write(step.writes, results.values(), STAGE)
    if muted_rows := mute_staged_audio(job.workspace, results, overlaps):
        results.update(muted_rows)
        job.write(step.writes, results.values(), STAGE)
        staged = Index((name, results[row.staged_path]) for name, row in staged.items())
    reasons = {name: row.reason for name, row in staged.items() if row.reason}
    job.dropped.withdrawn.update(name for name, reason in reasons.items() if reason == WITHDRAWN)
    job.dropped.add({n: why for n, why in reasons.items() if why != WITHDRAWN}, STAGE, VoxveilError)
    return staged


def finished(workspace: Workspace, table: Table[Staged]) -> Index[Staged]:
    """By staged path: the audio that is there, and the clips that would only be dropped again."""
    on_disk = Index.of(_stored(workspace))
    return Index(
        (row.staged_path, row)
        for row in workspace.read(table, STAGE)
        if (not may_pass_next_time(row.reason) if row.reason else row.staged_path in on_disk)
    )


def discard_all_but(workspace: Workspace, kept: Container[str]) -> None:
    remove_files(workspace.root, (name for name in _stored(workspace) if name not in kept))


def _stored(workspace: Workspace) -> Iterator[str]:
    names = files_under(workspace.root / _AUDIO, hidden=True, missing_ok=True)
    return (f"{_AUDIO}/{name}" for name in names)
