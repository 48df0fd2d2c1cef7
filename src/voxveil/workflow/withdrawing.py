"""`withdraw`, and the same for the list of withdrawals that any job is given."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from voxveil.buckets import as_path, check_reachable, is_remote
from voxveil.corpora import Corpus
from voxveil.errors import InputError, VoxveilError, one_line, some_of
from voxveil.release.destination import AUDIO_SUFFIXES, inspect_destination
from voxveil.release.output_lock import lock_output
from voxveil.release.publish import clear_leftovers
from voxveil.release.withdrawals import LIST_FILE, Entry, Withdrawals, read_list
from voxveil.settings import Settings, check_secrets_have_a_place
from voxveil.storage import file_sha256, is_file, remove_files, write_atomically
from voxveil.validation import AnyPath, LocalPath, Place, Validated
from voxveil.workflow.forgetting import forget
from voxveil.workflow.matching import read_own_release
from voxveil.workflow.naming import Resolved, resolve
from voxveil.workflow.recalling import ClipCounts, recall
from voxveil.workflow.release_registry import REGISTRY_FILE, ReleaseRegistry
from voxveil.workflow.traces import Traces
from voxveil.workspace import Workspace, open_workspace, read_marker

log = logging.getLogger(__name__)

_DONE_FILE = "withdrawals.done"  # the checksum of the list that the work folder was last cleared of

_Ids = Annotated[
    list[str],
    BeforeValidator(
        lambda v: [str(i).strip() for i in (v if isinstance(v, list | tuple) else [v])]
    ),
]


class _Options(Validated):
    out: Place
    speaker: _Ids = []  # noqa: RUF012 (pydantic copies it)
    clip: _Ids = []  # noqa: RUF012
    withdrawals: Place | None = None
    work: Place | None = None
    key: LocalPath | None = None


@dataclass(frozen=True)
class ClearedRelease:
    out: Path
    removed: int
    muted: int
    remaining: int


@dataclass(frozen=True)
class UnreachableRelease:
    out: Path
    reason: str


@dataclass
class _Outcome:
    counts: ClipCounts | None = None  # for OUT; None unless it is a whole release of this workspace
    cleared: list[ClearedRelease] = field(default_factory=list)
    unreachable: list[UnreachableRelease] = field(default_factory=list)
    failed: list[UnreachableRelease] = field(default_factory=list)  # they exist, and are not clear
    is_record_complete: bool = True


@dataclass(frozen=True)
class Withdrawn:
    out: Path
    removed: int  # from OUT, by this run
    remaining: int
    released_paths: list[str]  # all that any release of this work folder has called them
    withdrawals: Path
    muted: int  # clips of other speakers in OUT, by this run
    other_releases: list[ClearedRelease]
    unreachable_releases: list[UnreachableRelease]
    all_releases_recorded: bool  # False if the work folder published before it kept that record


def withdraw(out: AnyPath, **options: Any) -> Withdrawn:
    """Takes each `speaker` and `clip`, or a list of `withdrawals`, out of every release."""
    given = _Options.parse({"out": out} | {k: v for k, v in options.items() if v is not None})
    named = [*map(Entry, given.speaker), *(Entry("", name) for name in given.clip)]
    if not given.withdrawals and not any(entry.name for entry in named):
        raise InputError("Say what to withdraw: --speaker ID, --clip ID or --withdrawals FILE.")
    check_secrets_have_a_place(given.out, given.work, given.key)
    place, work = given.out, given.work or Path(f"{given.out}.work")
    for folder in filter(is_remote, (place, work)):
        check_reachable(folder)
    if not read_marker(work):
        raise InputError(f"{work} is not a work folder. Name the release's own with --work.")
    with open_workspace(work, given.key) as workspace:
        about = read_own_release(place) if place.exists() else None
        if about and about.get("key_id") != workspace.key.public_id:
            raise InputError(f"{place} was not made with {work}. Name its own with --work.")
        traces = Traces(workspace)
        asked, listed = resolve(traces, named), _listed(given.withdrawals, traces)
        if unknown := asked.unknown or (not asked.known and not listed.known and listed.unknown):
            raise InputError(
                f"This work folder has never seen {_names(unknown)}, so nothing was withdrawn. "
                "Give a speaker's id to --speaker, and a clip's to --clip."
            )
        now = Withdrawals([*asked.known, *listed.known])
        withdrawals = traces.widened(_stored(workspace).including([*now.entries, *listed.unknown]))
        paths = _list_released_paths(traces, traces.widened(now))
        outcome = _carry_out(workspace, traces, withdrawals, place, recheck=True)
        if outcome.failed:
            raise VoxveilError(
                f"The withdrawal is recorded, but {len(outcome.failed)} other releases were not "
                f"cleared: {', '.join(str(release.out) for release in outcome.failed)}.\n"
                f"Mend them and run this again. The first cause: {outcome.failed[0].reason}"
            )
        if outcome.counts is None and paths:
            raise VoxveilError(
                f"The withdrawal is recorded, but {place} holds no whole release. "
                "Name the right folder; or, if its publishing was stopped, run that job again."
            )
        removed, muted, remaining = outcome.counts or (0, 0, 0)
        return Withdrawn(
            place,
            removed,
            remaining,
            paths,
            work / LIST_FILE,
            muted,
            outcome.cleared,
            outcome.unreachable,
            outcome.is_record_complete,
        )


def _list_released_paths(traces: Traces, requested: Withdrawals) -> list[str]:
    """Return the path of every published clip that held audio of `requested`."""
    paths = {trace.released_path for trace in traces.covered(requested)}
    paths.update(
        copy.released_path
        for copy in traces.published
        if requested.find_overlap(copy.speaker_id, copy.source_sha256)
    )
    return sorted(filter(None, paths))


def honour(settings: Settings, corpus: Corpus, workspace: Workspace) -> Withdrawals:
    """A job does this first, so that withdrawals hold even if it is refused or fails."""
    stored = _stored(workspace)
    if not stored.entries and not settings.withdrawals:
        return stored
    traces = Traces(workspace, corpus.clips)
    listed = _listed(settings.withdrawals, traces)
    by_hand = resolve(traces, stored.entries).known  # they may be names from a release
    withdrawals = traces.widened(stored.including([*by_hand, *listed.known, *listed.unknown]))
    if withdrawals.entries and not settings.dry_run:
        _carry_out(workspace, traces, withdrawals, settings.out)
    return withdrawals


def _stored(workspace: Workspace) -> Withdrawals:
    path = workspace.root / LIST_FILE
    if not path.exists() and (workspace.root / _DONE_FILE).exists():
        raise InputError(
            f"{path} is missing, so what was withdrawn would come back. Restore it from a backup, "
            "or put an empty file there if that is what you want."
        )
    entries, bare = read_list(path) if path.exists() else ([], [])
    if bare:
        raise InputError(f"{path} has lost its header. Begin it with: speaker_id,utterance_id")
    return Withdrawals(entries)


def _listed(path: Path | None, traces: Traces) -> Resolved:
    if path and is_file(path) and not path.stat().st_size:
        raise InputError(
            f"{path} is empty, as a failed export would be. If nobody has withdrawn, give it the "
            "header speaker_id."
        )
    listed = resolve(traces, *read_list(path)) if path else Resolved([], [])
    if listed.unknown:
        log.warning("%s names what this corpus does not have: %s.", path, _names(listed.unknown))
    return listed


def _names(entries: Sequence[Entry]) -> str:
    return some_of(dict.fromkeys(entry.name for entry in entries), 10)


def _carry_out(
    workspace: Workspace,
    traces: Traces,
    withdrawals: Withdrawals,
    out: Path | None,
    *,
    recheck: bool = False,
) -> _Outcome:
    """Apply `withdrawals` to the work folder, to every recorded release, and to `out`.

    The list comes first, so that after a kill any later run finishes the rest. Recorded releases
    to which the same list was applied before are skipped, unless `recheck` is set.
    """
    path, done = workspace.root / LIST_FILE, workspace.root / _DONE_FILE
    if withdrawals.entries != _stored(workspace).entries or not path.exists():
        write_atomically(path, withdrawals.encode(), durable=True)
    list_sha256 = file_sha256(path)
    if not done.exists() or done.read_bytes() != list_sha256.encode():
        forget(workspace, traces, withdrawals)
        write_atomically(done, list_sha256.encode(), durable=True)
    registry = ReleaseRegistry(workspace)
    registry.discover_releases(out or workspace.root)
    outcome = _Outcome(is_record_complete=registry.is_complete)

    def clear_release(output_directory: Path) -> ClipCounts | None:
        if not is_remote(output_directory) and not output_directory.parent.is_dir():
            return None
        with lock_output(output_directory, registry.get_owner_id()):
            counts = _clear_release(workspace, traces, withdrawals, output_directory)
        if counts:
            registry.add_release(output_directory, list_sha256)
            registry.save()
        return counts

    for record in list(registry.records.values()):
        other = as_path(record.out)
        if record.out == str(out) or (record.withdrawals_sha256 == list_sha256 and not recheck):
            continue
        try:
            if registry.belongs_to_original(record):
                reason = f"This work folder is a copy of {record.work}. Withdraw with that one too."
                outcome.unreachable.append(UnreachableRelease(other, reason))
            elif counts := clear_release(other):
                outcome.cleared.append(ClearedRelease(other, *counts))
            else:
                reason = (
                    "It holds no whole release of this work folder. If it was moved or is not "
                    f"mounted, withdraw from it; if it was deleted, remove it from {REGISTRY_FILE}."
                )
                outcome.unreachable.append(UnreachableRelease(other, reason))
        except (VoxveilError, OSError) as error:  # the other releases must still be cleared
            outcome.failed.append(UnreachableRelease(other, one_line(error)))
    for cleared in outcome.cleared:
        log.info(
            "Took %d clips out of %s, and muted %d", cleared.removed, cleared.out, cleared.muted
        )
    for release in (*outcome.unreachable, *outcome.failed):
        log.warning("Withdrawn clips may remain in %s. %s", release.out, release.reason)
    outcome.counts = clear_release(out) if out else None
    return outcome


def _clear_release(
    workspace: Workspace, traces: Traces, withdrawals: Withdrawals, out: Path
) -> ClipCounts | None:
    """Return None unless `out` is a whole release of this work folder."""
    if not is_remote(out):
        clear_leftovers(out, workspace.key.public_id)
    existing = inspect_destination(out)
    if not existing or existing.description.get("key_id") != workspace.key.public_id:
        return None
    if existing.has_all_its_audio:
        return recall(out, existing, workspace, traces, withdrawals)
    # Its job will send the tables again.
    remove_files(out, _list_released_paths(traces, withdrawals))
    remove_files(out, (name for name in existing.checksums if not name.endswith(AUDIO_SUFFIXES)))
    return None
