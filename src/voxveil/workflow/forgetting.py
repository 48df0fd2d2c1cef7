"""Taking what was withdrawn out of the work folder. Ids and checksums stay, to keep it out."""

import itertools
from collections.abc import Iterable
from typing import Any

from voxveil.methods.store import read_record
from voxveil.ray_jobs import JOBS_FOLDER
from voxveil.release.ledger import withdrawn_entry
from voxveil.release.withdrawals import Withdrawals
from voxveil.schemas import keyword_tables, tables
from voxveil.schemas.audit_cache import CACHE, CHECKS
from voxveil.schemas.audit_tables import AUDIT
from voxveil.schemas.table import Row, Table
from voxveil.spools import Index, spool
from voxveil.storage import files_under, remove, remove_files
from voxveil.workflow import auditing, staging, training
from voxveil.workflow.ingestion import as_withdrawn
from voxveil.workflow.muting import mute_staged_audio
from voxveil.workflow.traces import STAGE, Traces
from voxveil.workspace import Workspace

# Not kept clip by clip, or only left by a run that was killed.
_DISPOSABLE = (
    AUDIT,
    CACHE,
    JOBS_FOLDER,
    "logs",
    tables.SOURCE_FILES.name,
    tables.TREATMENTS.name,
    tables.SANITIZATIONS.name,
    keyword_tables.REDACTIONS.name,
    keyword_tables.SAMPLE_REQUESTS.name,
    keyword_tables.SPOKEN_SAMPLES.name,
)
_RESULT_TABLES: tuple[Table[Any], ...] = tables.STAGED, keyword_tables.REDACTED


def forget(workspace: Workspace, traces: Traces, withdrawals: Withdrawals) -> None:
    """If it is killed, doing it again finishes it."""
    covered = traces.covered(withdrawals)
    paths = {trace.released_path for trace in covered if trace.released_path}
    checksums = {trace.sha256 for trace in covered if trace.sha256}

    def is_gone(speaker_id: str, utterance_id: str, released_path: str | None) -> bool:
        return withdrawals.cover(speaker_id, utterance_id) or released_path in paths

    def rewrite(table: Table[Row], rows: Iterable[Row]) -> None:
        if any(files_under(workspace.folder(table), missing_ok=True)):
            workspace.write(table, rows, STAGE)

    excluded_paths = _remove_staged_overlaps(workspace, traces, withdrawals)
    ledger = spool(
        withdrawn_entry(e.utterance_id, e.speaker_id, e.source_path)
        if is_gone(e.speaker_id, e.utterance_id, e.released_path) or e.staged_path in excluded_paths
        else e
        for e in traces.ledger
    )
    owners = spool(
        o
        for o in traces.owners
        if not withdrawals.cover(o.speaker_id, o.utterance_id, o.source_sha256)
    )
    staged = Index.of(str(row.staged_path) for rows in (ledger, owners) for row in rows)
    staging.discard_all_but(workspace, staged)
    for table in _RESULT_TABLES:
        rewrite(table, (row for row in workspace.read(table, STAGE) if row.staged_path in staged))
    _forget_perturbations(workspace, traces, withdrawals, checksums)
    _forget_unattributed(workspace)
    probes = workspace.read(tables.PROBES, STAGE)
    rewrite(tables.PROBES, (probe for probe in probes if probe.sha256 not in checksums))
    rewrite(
        keyword_tables.SUBSTITUTIONS,
        (
            s
            for s in traces.substitutions
            if not is_gone(s.speaker_id, s.utterance_id, s.released_path)
        ),
    )
    rewrite(tables.OWNERS, owners)
    rewrite(tables.PUBLISHED, traces.published)
    rewrite(tables.LEDGER, ledger)
    rewrite(
        tables.MANIFEST,
        (
            as_withdrawn(c)
            if withdrawals.cover(c.speaker_id, c.utterance_id, c.sha256, c.source)
            else c
            for c in traces.manifest
        ),
    )


def _remove_staged_overlaps(
    workspace: Workspace, traces: Traces, withdrawals: Withdrawals
) -> Index[bool]:
    """Mute withdrawn turns in staged audio. Return the staged paths that were deleted instead."""
    staged_paths = Index((str(e.released_path), e.staged_path) for e in traces.ledger)
    # The last copy under a released path is the ledger's.
    latest_copies = Index((str(copy.released_path), copy) for copy in traces.published)
    clips: Iterable[tuple[str | None, tables.PublishedCopy | tables.Owner]] = itertools.chain(
        ((staged_paths.get(released_path), copy) for released_path, copy in latest_copies.items()),
        ((owner.staged_path, owner) for owner in traces.owners),
    )
    overlaps = Index(
        (staged_path, overlap)
        for staged_path, clip in clips
        if staged_path
        and (overlap := withdrawals.find_overlap(clip.speaker_id, clip.source_sha256))
    )
    if not overlaps:
        return Index()
    stored = [(table, workspace.read(table, STAGE)) for table in _RESULT_TABLES]
    rows = Index((row.staged_path, row) for _, table_rows in stored for row in table_rows)
    rows.update(changed_rows := mute_staged_audio(workspace, rows, overlaps))
    for table, table_rows in stored:
        if any(row.staged_path in changed_rows for row in table_rows):
            workspace.write(table, (rows[row.staged_path] for row in table_rows), STAGE)
    return Index.of(path for path in overlaps if path in rows and rows[path].reason)


def _forget_perturbations(
    workspace: Workspace, traces: Traces, withdrawals: Withdrawals, checksums: set[str]
) -> None:
    """One that treated clips which remain must stay, or those could not keep their bytes."""
    needed, used, removed = Index.of(()), set(), set()
    for copy in traces.published:
        if withdrawals.cover(copy.speaker_id, copy.utterance_id, copy.source_sha256):
            used.add(copy.stored_path)
        elif not copy.superseded:
            needed[copy.stored_path] = True
    speakers = workspace.read(tables.SPEAKERS, STAGE)
    used |= {str(row.perturbation) for row in speakers if withdrawals.cover(row.speaker_id, "")}
    stored = files_under(workspace.root / training.FOLDER, missing_ok=True)
    for name in (f"{training.FOLDER}/{name}" for name in stored if name.endswith(".safetensors")):
        if name not in needed:
            record = read_record(workspace.root / name)
            if name in used or checksums & {*record.trained_on, *record.held_out}:
                remove(workspace.root / name)
                removed.add(name)
    if speakers:
        left = (
            row
            for row in speakers
            if not withdrawals.cover(row.speaker_id, "") and row.perturbation not in removed
        )
        workspace.write(tables.SPEAKERS, left, STAGE)


def _forget_unattributed(workspace: Workspace) -> None:
    """The audit's verdict and its checks of each file tell nothing of anyone, and stay."""
    spared = f"{AUDIT}/{auditing.SUMMARY_FILE}", f"{CHECKS.location}/"
    remove_files(
        workspace.root,
        (
            name
            for name in files_under(workspace.root, hidden=True)
            if name.endswith(".partial")
            or (name.partition("/")[0] in _DISPOSABLE and not name.startswith(spared))
        ),
    )
