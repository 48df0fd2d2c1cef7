"""What a run reports when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from voxveil.audit.verdict import Verdict
from voxveil.release.description import Description
from voxveil.schemas.audit_tables import AUDIT
from voxveil.schemas.tables import Clip
from voxveil.spools import Index
from voxveil.workflow import auditing, ingestion, staging, training
from voxveil.workflow.job import Job
from voxveil.workflow.removals import REMOVED_COUNTER


@dataclass(frozen=True)
class Summary:
    work: Path
    out: Path | None
    layout: str
    languages: list[str]
    found: int
    released: int
    dropped: int
    withdrawn: int
    drop_reasons: dict[str, int]
    speakers: int
    hours: float
    newly_decoded: int
    newly_trained: int
    newly_treated: int
    words_replaced: int | None  # None unless any were looked for
    held_out_similarity: float | None
    audited: bool
    audit: dict[str, Any] | None  # as in the work folder's audit/summary.json
    report: Path | None
    warnings: list[str]
    unchanged: bool = False  # nothing had changed since the last run, so nothing was done
    removed: int = 0  # published clips that are not in this release, apart from withdrawn ones


def summarise(
    job: Job,
    manifest: Sequence[Clip],
    release: Description | None = None,
    verdict: Verdict | None = None,
) -> Summary:
    kept = job.kept(manifest)
    similarities = [
        s.held_out_similarity for s in job.speakers if s.held_out_similarity is not None
    ]
    replaced = sum(len(changes.originals) for changes in job.substitutions.values())
    return Summary(
        work=job.workspace.root,
        out=job.settings.out,
        layout=job.corpus.layout_name,
        languages=sorted({clip.language for clip in kept}),
        found=len(manifest),
        released=release.released if release else 0,
        dropped=len(job.dropped.reasons),
        withdrawn=len(job.dropped.withdrawn),
        drop_reasons=job.dropped.tally(),
        speakers=len(Index.of(clip.speaker_id for clip in kept)),
        hours=round(sum(clip.duration_s or 0 for clip in kept) / 3600, 4),
        newly_decoded=job.done[ingestion.STAGE],
        newly_trained=job.done[training.STAGE],
        newly_treated=job.done[staging.STAGE],
        words_replaced=replaced if job.settings.content.active else None,
        held_out_similarity=round(fmean(similarities), 3) if similarities else None,
        audited=verdict is not None,
        audit=verdict.summary() if verdict else None,
        report=job.workspace.root / AUDIT / auditing.REPORT_FILE if verdict else None,
        warnings=release.warnings if release else [],
        removed=job.done[REMOVED_COUNTER],
    )
