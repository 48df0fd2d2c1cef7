"""Published audio is frozen: only --replace lets a run change it."""

from collections.abc import Iterable, Sequence

from voxveil.errors import InputError
from voxveil.release import history
from voxveil.release.contents import STAGE
from voxveil.release.destination import Existing, read_destination
from voxveil.schemas.tables import LEDGER, PUBLISHED, Clip, PublishedCopy, StagedClip
from voxveil.spools import Index, spool
from voxveil.workflow.job import Job
from voxveil.workflow.muting import load_unmuted_checksums
from voxveil.workflow.removals import check_removals, iter_release_ids
from voxveil.workflow.treater import Plan

_WHY_FROZEN = "Whoever holds two differently treated copies of a clip can average them."


def check_predecessor(job: Job, previous: Existing | None) -> bool:
    """Whether OUT holds, or once held, copies that this work folder has no record of.

    It also checks the corpus's listing against the release, before anything is decoded.
    """
    is_foreign = previous is not None and _is_foreign(
        job, previous, iter_release_ids(job, previous)
    )
    if is_foreign and not job.settings.replace:
        raise InputError(
            f"The release at {job.settings.out} was made with another work folder. {_WHY_FROZEN}\n"
            "Name that folder with --work, or add --replace."
        )
    if not job.settings.dry_run and not job.settings.replace:
        check_replaceable(job, (clip.utterance_id for clip in job.corpus.clips))
    return is_foreign or (previous is not None and previous.description["replaced"] is None)


def check_replaceable(job: Job, utterance_ids: Iterable[str], *, inherited: bool = False) -> int:
    """Check OUT as it is now, and return how many of its clips are not in `utterance_ids`.

    `inherited` is the result of `check_predecessor`.
    """
    assert job.settings.out
    if not (current := read_destination(job.settings.out)):
        return check_removals(job, None, utterance_ids)
    release_ids = spool(iter_release_ids(job, current))
    if not (inherited and job.settings.replace) and _is_foreign(job, current, release_ids):
        raise InputError(
            f"Another work folder published {job.settings.out} during this run, so it is left as "
            "it is. Name another output folder: the finished work is kept."
        )
    return check_removals(job, release_ids, utterance_ids)


def _is_foreign(job: Job, release: Existing, release_ids: Iterable[str | None]) -> bool:
    return release.description.get("key_id") != job.workspace.key.public_id or None in release_ids


def count_altered(job: Job, manifest: Sequence[Clip], plan: Plan) -> int:
    """How many published clips the plan would treat anew."""
    # Training again need not give the same bytes on other hardware, so it counts as a change.
    planned = (
        (clip.utterance_id, str(clip.sha256), "untrained" if name in plan.untrained else name)
        for clip in job.kept(manifest)
        for name in [plan.treatments[clip.utterance_id]]
    )
    return history.altered(job.read(PUBLISHED, STAGE), planned)


def check_frozen(job: Job, manifest: Sequence[Clip], plan: Plan, previous: Existing | None) -> None:
    if job.settings.replace:
        return
    if job.dropped.reasons:  # `check_predecessor` has checked the listing
        check_replaceable(job, (clip.utterance_id for clip in job.kept(manifest)))
    if altered := count_altered(job, manifest, plan):
        method = f" (--method {previous.description['method']})" if previous else ""
        raise InputError(
            f"This run would treat {altered} published clips anew: the method, its settings, the "
            f"keywords, the models or the source files have changed. {_WHY_FROZEN}\n"
            f"Use the settings of the earlier run{method}, or add --replace."
        )


def check_remade(job: Job, history: Sequence[PublishedCopy], audio: Iterable[StagedClip]) -> None:
    """Staged audio that was deleted is made again, and other hardware may give other bytes."""
    if job.settings.replace or not history:
        return
    paths = Index.of(str(entry.staged_path) for entry in job.read(LEDGER, STAGE))
    known = Index.of(copy.sha256 for copy in history)
    unmuted = load_unmuted_checksums(job.workspace)
    checksums = (str(row.sha256) for row in audio if row.staged_path in paths)
    if remade := sum(unmuted.get(sha256, sha256) not in known for sha256 in checksums):
        raise InputError(
            f"{remade} published clips were made again, and came out differently. {_WHY_FROZEN}\n"
            f"Put back {job.workspace.root / 'audio'} from a backup, or add --replace."
        )
