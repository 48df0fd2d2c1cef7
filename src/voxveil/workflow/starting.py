"""How every job begins: the quick checks, the work folder, and what was withdrawn."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from voxveil.buckets import bucket_of, check_reachable, is_remote
from voxveil.corpora import Corpus, open_corpus
from voxveil.corpora.speaker_ids import StoredSpeakerIds
from voxveil.pipelines.sharding import warm_up
from voxveil.release.withdrawals import LIST_FILE, read_list
from voxveil.schemas.tables import LEDGER
from voxveil.settings import Settings
from voxveil.workflow import records, source_checks, withdrawing
from voxveil.workflow.job import Job
from voxveil.workflow.summary import Summary
from voxveil.workspace import look_at_workspace, open_workspace, read_marker

log = logging.getLogger(__name__)


def open_source(settings: Settings) -> Corpus:
    """The quick checks, before a model is fetched or a folder is made."""
    out, work = settings.out, settings.work_folder
    for place in (settings.corpus, out, settings.processed, work):
        if is_remote(place):
            check_reachable(place)
    if out and is_remote(out) and is_remote(work) and bucket_of(out) == bucket_of(work):
        log.warning("The work folder is in the release's bucket. Never open that to the public.")
    read_marker(work)
    stored_speaker_ids = StoredSpeakerIds(
        _read_published_speakers(work), _read_withdrawn_speakers(settings), not settings.replace
    )
    corpus = open_corpus(
        settings.corpus, settings.layout, settings.keep_columns, stored_speaker_ids
    )
    source_checks.check_source_files(settings, corpus)
    if settings.withdrawals:
        read_list(settings.withdrawals)
    log.info("Found %d clips in %s (%s)", len(corpus.clips), corpus.path, corpus.layout_name)
    return corpus


def _read_published_speakers(work_directory: Path) -> Iterator[tuple[str, str]]:
    """Yield the utterance and speaker id of each clip of the last release."""
    for entry in LEDGER.read(work_directory / LEDGER.location, source_checks.STAGE):
        if entry.status == "released":
            yield entry.utterance_id, entry.speaker_id


def _read_withdrawn_speakers(settings: Settings) -> Iterator[str]:
    for path in (settings.work_folder / LIST_FILE, settings.withdrawals):
        if path and path.exists():
            entries, bare_names = read_list(path)
            yield from filter(None, (entry.subject.speaker_id for entry in entries))
            yield from bare_names


@contextmanager
def start(command: str, settings: Settings, corpus: Corpus) -> Iterator[Job]:
    if settings.dry_run:
        workspace = look_at_workspace(settings.work_folder, settings.key)
        job = Job(settings, corpus, workspace, withdrawing.honour(settings, corpus, workspace))
        source_checks.check_transcripts(job)
        yield job
        return
    warm_up("voxveil.pipelines.steps")
    with (
        open_workspace(settings.work_folder, settings.key) as workspace,
        records.recorded(command, workspace) as record,
    ):
        job = Job(settings, corpus, workspace, withdrawing.honour(settings, corpus, workspace))
        try:
            if settings.out:
                source_checks.check_transcripts(job)
            yield job
        finally:
            record |= {"found": len(corpus.clips), "dropped": len(job.dropped.reasons)}
            record |= {"withdrawn": len(job.dropped.withdrawn)}


def unchanged(settings: Settings, inputs: str) -> Summary | None:
    assert settings.out
    if not read_marker(settings.work_folder):
        return None
    with open_workspace(settings.work_folder, settings.key) as workspace:
        if summary := records.unchanged_release(workspace, inputs, settings.out):
            with records.recorded(settings.goal, workspace) as record:
                record |= {"unchanged": True, "found": summary.found}
        return summary
