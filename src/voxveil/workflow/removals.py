"""Counting the published clips that a run would remove, and enforcing `--max-dropped` on them."""

from collections.abc import Iterable, Iterator

from voxveil.errors import InputError
from voxveil.release.contents import STAGE
from voxveil.release.destination import Existing
from voxveil.schemas.tables import LEDGER, PUBLISHED
from voxveil.spools import Index
from voxveil.workflow.job import Job
from voxveil.workflow.muting import load_unmuted_checksums

REMOVED_COUNTER = "remove"  # the key in `Job.done`


def check_removals(
    job: Job, release_ids: Iterable[str | None] | None, utterance_ids: Iterable[str]
) -> int:
    """Return the number of published clips that are not in `utterance_ids`, nor withdrawn.

    `release_ids` are the clips in OUT. If it is None, OUT is new, and the comparison is with the
    last release, whose staged audio the run would delete. Raise `InputError` if the removed
    fraction exceeds `max_dropped` and `replace` is not set.
    """
    release = str(job.settings.out)
    if release_ids is None:
        release = f"the last release of {job.workspace.root}"
        release_ids = (e.utterance_id for e in job.read(LEDGER, STAGE) if e.released_path)
    retained_ids, published_count, removed_count = Index.of(utterance_ids), 0, 0
    for utterance_id in release_ids:
        if utterance_id not in job.dropped.withdrawn:
            published_count += 1
            removed_count += utterance_id not in retained_ids
    settings = job.settings
    if settings.replace or not removed_count:
        return removed_count
    if removed_count / published_count > settings.max_dropped:
        raise InputError(
            f"{removed_count} of {published_count} published clips would leave {release}, with "
            f"their staged audio: more than --max-dropped {settings.max_dropped:g} allows.\n"
            f"Check that {settings.corpus} is the right corpus and is fully mounted. To remove "
            "them, raise --max-dropped or add --replace."
        )
    return removed_count


def iter_release_ids(job: Job, release: Existing) -> Iterator[str | None]:
    """Yield the source's id of each clip in `release`; None if `published` has no row for it."""
    unmuted = load_unmuted_checksums(job.workspace)
    ids: Index[str] = Index()
    for copy in job.read(PUBLISHED, STAGE):
        # By checksum alone too: format 1 of `published` has no `released_path`.
        ids[f"{copy.released_path} {copy.sha256}"] = ids[copy.sha256] = copy.utterance_id
    for path, file_sha256 in release.audio:
        sha256 = unmuted.get(file_sha256, file_sha256)
        yield ids.get(f"{path} {sha256}") or ids.get(sha256)
