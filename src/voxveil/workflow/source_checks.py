"""Checks that nothing private enters a release from its corpus, or has entered the last one."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from voxveil import sheets
from voxveil.buckets import is_remote
from voxveil.corpora import Corpus
from voxveil.errors import InputError, some_of
from voxveil.release.transcript_leaks import TranscriptLeakDetector
from voxveil.schemas.tables import LEDGER
from voxveil.settings import Settings
from voxveil.spools import Index, spool
from voxveil.storage import files_under, is_file, is_folder
from voxveil.workflow.job import Job

STAGE = "ingest"

_KALDI_FILES = ("wav.scp", "utt2spk", "text", "segments", "spk2gender")
_LAYOUTS_WITH_TRANSCRIPT_FILES = ("folders", "librispeech", "aishell")


def check_source_files(settings: Settings, corpus: Corpus) -> None:
    """Raise InputError if a source is the key, or a file of the work directory or the release.

    Local files are compared by inode, which covers symbolic links, hard links and `..`.
    """
    directories = [path for path in (settings.out, settings.work_folder) if path]
    prefixes = tuple(f"{directory}/" for directory in directories)
    private_files = itertools.chain(
        [str(settings.key)] if settings.key else [],
        *(_walk_files(directory) for directory in directories if not is_remote(directory)),
    )
    private_inodes = Index.of(filter(None, map(_get_inode, private_files)))
    sources = itertools.chain((clip.file for clip in corpus.clips), _list_text_sources(corpus))
    if names := some_of(
        source
        for source in sources
        if source.startswith(prefixes) or (private_inodes and _get_inode(source) in private_inodes)
    ):
        raise InputError(
            f"The corpus has files in the release or the work folder, or links to them or to the "
            f"key: {names}. Remove them from the corpus."
        )


def check_transcripts(job: Job) -> None:
    """Raise InputError if a transcript would leak, or a published clip does without --replace."""
    corpus = job.corpus
    tables = (path for path in _list_tables(corpus) if path.suffix.lower() in (".csv", ".tsv"))
    detector = TranscriptLeakDetector(corpus.clips, tables)
    texts = (
        (clip.utterance_id, clip.text)
        for clip in corpus.clips
        if not job.withdrawals.cover(clip.speaker_id, clip.utterance_id)
    )
    if leaks := _format_leaks(detector.find_leaks(texts)):
        raise InputError(
            f"The leak check stopped the release. These transcripts hold source metadata: {leaks}."
            "\nRemove it from them, or correct the quoting of their table. Nothing was published."
        )
    if not job.settings.replace and (leaks := _format_leaks(_find_published_leaks(job, detector))):
        raise InputError(
            f"Clips that are already published leak: {leaks}.\nAdd --replace to publish a "
            "corrected release, and recall the copies that were distributed."
        )


def _find_published_leaks(job: Job, detector: TranscriptLeakDetector) -> Iterator[tuple[str, str]]:
    entries = spool(entry for entry in job.read(LEDGER, STAGE) if entry.status == "released")
    if not entries:
        return
    reported_files = Index.of(job.corpus.reported_files)
    files_with_rejected_transcript = Index.of(
        clip.file for clip in job.corpus.clips if clip.has_rejected_transcript
    )
    for entry in entries:
        if entry.source_path in reported_files:
            yield entry.utterance_id, "a reported clip"
        elif entry.released_text and entry.source_path in files_with_rejected_transcript:
            yield entry.utterance_id, "the text of a file outside the corpus"
    yield from detector.find_leaks((entry.utterance_id, entry.released_text) for entry in entries)


def _format_leaks(leaks: Iterable[tuple[str, str]]) -> str:
    return some_of(f"{utterance_id} ({kind})" for utterance_id, kind in leaks)


def _list_tables(corpus: Corpus) -> list[Path]:
    if corpus.layout_name not in ("table", "common_voice", "spontaneous_speech"):
        return []
    paths = sorted(corpus.path.glob("[!.]*")) if is_folder(corpus.path) else [corpus.path]
    return [path for path in paths if path.suffix.lower() in sheets.SUFFIXES and is_file(path)]


def _list_text_sources(corpus: Corpus) -> Iterator[str]:
    if is_remote(corpus.path):
        return
    yield from map(str, _list_tables(corpus))
    if corpus.layout_name == "file":
        yield str(corpus.path.with_suffix(".txt"))
    elif corpus.layout_name == "kaldi":
        yield from (str(corpus.path / name) for name in _KALDI_FILES)
    elif corpus.layout_name in _LAYOUTS_WITH_TRANSCRIPT_FILES:
        names = (name for name in files_under(corpus.path) if name.lower().endswith(".txt"))
        yield from (f"{corpus.path}/{name}" for name in names if "/" in name)


def _walk_files(directory: Path) -> Iterator[str]:
    """Yield the files under `directory`, without following links. Another run may be writing."""
    for parent, _, names in os.walk(directory):
        paths = (f"{parent}/{name}" for name in names)
        yield from (path for path in paths if not os.path.islink(path))  # noqa: PTH114


def _get_inode(path: str) -> str | None:
    """Return the device and inode of a local file, or None if it cannot be reached."""
    with contextlib.suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        return f"{status.st_dev}:{status.st_ino}"
    return None
