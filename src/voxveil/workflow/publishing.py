"""Stage publish: pseudonyms, the ledger, and then the release."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from voxveil.audit.verdict import Verdict
from voxveil.corpora.base import Names
from voxveil.release import history
from voxveil.release.contents import STAGE, DamagedAudioError, Release
from voxveil.release.description import Description, WordsReplaced, singles_out
from voxveil.release.ledger import draw_up
from voxveil.release.output_lock import lock_output
from voxveil.release.pseudonyms import Pseudonyms
from voxveil.release.unlinking import unlinked
from voxveil.schemas.keyword_tables import SUBSTITUTIONS, UNCHANGED
from voxveil.schemas.tables import (
    LEDGER,
    OWNERS,
    PSEUDONYMS,
    PUBLISHED,
    Clip,
    LedgerEntry,
    PublishedCopy,
    StagedClip,
)
from voxveil.spools import Index, ordered, spool
from voxveil.storage import remove
from voxveil.workflow import auditing, freezing, staging
from voxveil.workflow.job import Job
from voxveil.workflow.muting import load_unmuted_checksums
from voxveil.workflow.release_registry import ReleaseRegistry
from voxveil.workflow.removals import REMOVED_COUNTER
from voxveil.workflow.treater import Plan, Treater

log = logging.getLogger(__name__)


def publish_release(
    job: Job,
    manifest: Sequence[Clip],
    plan: Plan,
    staged: Mapping[str, StagedClip],
    treater: Treater,
    inherited: bool,
    verdict: Verdict | None,
) -> Description:
    """Lock OUT, check that it is still this job's to replace, and publish."""
    output_directory, registry = job.settings.out, ReleaseRegistry(job.workspace)
    assert output_directory
    with lock_output(output_directory, registry.get_owner_id()):
        utterance_ids = (clip.utterance_id for clip in job.kept(manifest))
        removed_count = freezing.check_replaceable(job, utterance_ids, inherited=inherited)
        job.done[REMOVED_COUNTER] = removed_count
        registry.discover_releases(output_directory)
        registry.add_release(output_directory)
        registry.save()
        return _write_release(job, manifest, plan, staged, treater, inherited, verdict)


def _write_release(
    job: Job,
    manifest: Sequence[Clip],
    plan: Plan,
    staged: Mapping[str, StagedClip],
    treater: Treater,
    inherited: bool,
    verdict: Verdict | None,
) -> Description:
    settings, kept = job.settings, job.kept(manifest)
    assert settings.out
    unmuted = load_unmuted_checksums(job.workspace)
    pseudonyms, names = _name_clips(job, manifest, kept)
    account = spool(
        draw_up(
            c,
            staged.get(c.utterance_id),
            job.dropped,
            names.get(c.utterance_id),
            job.released_text(c),
        )
        for c in manifest
    )
    ledger = spool(entry for entry, _ in account)
    released = ordered((public for _, public in account if public), lambda clip: clip.path)
    shipped = spool(
        PublishedCopy(
            clip.utterance_id,
            str(clip.sha256),
            plan.treatments[clip.utterance_id],
            unmuted.get(public.sha256, public.sha256),
            speaker_id=clip.speaker_id,
            released_path=public.path,
        )
        for clip, (_, public) in zip(manifest, account, strict=True)
        if public
    )
    listed = job.corpus.clips if settings.keep_columns else ()
    owned = spool(
        (public.utterance_id, clip.speaker_id, clip.details)
        for clip, (_, public) in zip(listed, account, strict=False)
        if public and clip.details
    )
    details = Index((name, own) for name, _, own in owned)
    earlier = job.read(PUBLISHED, STAGE)
    freezing.check_remade(job, earlier, (staged[clip.utterance_id] for clip in kept))
    description = Description(
        key_id=job.workspace.key.public_id,
        layout=job.corpus.layout_name,
        languages=sorted({clip.language for clip in released}),
        method=settings.method,
        settings=settings.method_settings.model_dump(),
        surrogates=[weights.identity for weights in treater.surrogates],
        other_models=[weights.identity for weights in treater.other_models],
        linked=job.linked,
        found=len(manifest),
        released=len(released),
        dropped=len(job.dropped.reasons),
        replaced=None if inherited else history.replaced(earlier, shipped),
        speakers=len(Index.of(clip.speaker_id for clip in kept)),
        hours=round(sum(clip.duration_s for clip in released) / 3600, 4),
        audit=verdict.summary() if verdict else None,
        refused_before=not verdict and auditing.was_refused(job),
        words_replaced=_words_replaced(job),
        withdrawn=len(job.dropped.withdrawn),
        kept_columns=list(settings.keep_columns),
        singles_out=singles_out((speaker, own) for _, speaker, own in owned),
        licence=settings.licence,
        credit=settings.credit,
    )

    if not settings.licence:
        log.info("The data card does not state the source's licence. Give --licence and --credit.")

    # Recorded first: nothing may be public that the work folder does not know of.
    job.write(PSEUDONYMS, pseudonyms.issued, STAGE)
    job.write(PUBLISHED, history.extended(earlier, shipped), STAGE)
    job.write(LEDGER, ledger, STAGE)
    _log_substitutions(job, ledger)
    sources = Index((e.released_path, str(e.staged_path)) for e in ledger if e.released_path)
    try:
        Release(description, released, details).publish(
            settings.out,
            job.corpus.path,
            (row.pseudonym for row in pseudonyms.issued),
            lambda clip: [job.workspace.root / sources[clip.path]],
            job.workspace.confirm_held,
        )
    except DamagedAudioError as error:
        remove(error.path)
        raise
    job.workspace.confirm_held()
    staging.discard_all_but(job.workspace, Index.of(sources.values()))
    remove(job.workspace.folder(OWNERS))
    return description


def _name_clips(
    job: Job, manifest: Sequence[Clip], kept: Sequence[Clip]
) -> tuple[Pseudonyms, Index[Names]]:
    key, layout = job.workspace.key, job.corpus.layout
    ids = (name for c in manifest for name in (c.utterance_id, c.speaker_id, c.session_id) if name)
    pseudonyms = Pseudonyms(key, job.read(PSEUDONYMS, STAGE), Index.of(ids))
    public: Iterable[tuple[str, Clip]] = ((clip.utterance_id, clip) for clip in kept)
    if not job.linked:
        public = zip((clip.utterance_id for clip in kept), unlinked(kept), strict=True)
        # Names grow longer as they run out, which must not follow the source's order.
        draws = ((key.derive("naming", name), name, clip) for name, clip in public)
        public = (own[1:] for own in ordered(draws, lambda own: own[0]))
    return pseudonyms, Index((name, layout.rename(clip, pseudonyms)) for name, clip in public)


def _log_substitutions(job: Job, ledger: Sequence[LedgerEntry]) -> None:
    """Clips of earlier releases stay in the log, since their transcripts may yet come back."""
    logged = Index((row.released_path, row) for row in job.read(SUBSTITUTIONS, STAGE))
    if logged or job.settings.content.active:
        for entry in ledger:
            if path := entry.released_path:
                changes = job.substitutions.get(entry.utterance_id, UNCHANGED)
                logged.pop(path, None)  # the latest come last
                logged[path] = changes.logged(path, entry.utterance_id, entry.speaker_id)
        job.write(SUBSTITUTIONS, logged.values(), STAGE)


def _words_replaced(job: Job) -> WordsReplaced | None:
    content = job.settings.content
    if not content.active:
        return None
    return WordsReplaced(
        listed=bool(content.keywords),
        kinds=list(content.redact),
        replacement=content.replacement,
        spotter=content.spotter,
        words=sum(len(changes.originals) for changes in job.substitutions.values()),
        clips=len(job.substitutions),
    )
