"""Corpus layouts: recognising one, and listing its clips."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

from voxveil.buckets import is_remote
from voxveil.corpora import (
    aishell,
    common_voice,
    folders,
    kaldi,
    librispeech,
    single_file,
    spontaneous_speech,
    table,
)
from voxveil.corpora.base import Layout, Listed
from voxveil.corpora.speaker_ids import StoredSpeakerIds, unify_speaker_ids
from voxveil.errors import InputError, some_of
from voxveil.spools import ordered, spool
from voxveil.storage import is_file, is_folder

log = logging.getLogger(__name__)

# In the order in which they are tried.
LAYOUTS: dict[str, Layout] = {
    "file": single_file,
    "common_voice": common_voice,
    "spontaneous_speech": spontaneous_speech,
    "aishell": aishell,
    "librispeech": librispeech,
    "kaldi": kaldi,
    "folders": folders,
    "table": table,
}

MAX_CLIPS = 10_000_000

_SUBFOLDERS_INSPECTED = 200
_NESTED: tuple[Layout, ...] = (common_voice, spontaneous_speech, aishell, librispeech, kaldi)


@dataclass(frozen=True)
class Corpus:
    path: Path
    layout_name: str
    clips: Sequence[Listed]  # in the order of their ids
    reported_files: Sequence[str] = ()  # audio that the corpus flags, which is not among `clips`

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.layout_name]


def open_corpus(
    path: Path,
    layout_name: str | None = None,
    kept: Sequence[str] = (),
    stored_speaker_ids: StoredSpeakerIds | None = None,
) -> Corpus:
    """`kept` names the columns of metadata that are to be released."""
    if not path.exists():
        raise InputError(
            f"The corpus {path} does not exist. Give a folder, a table of clips or an audio file."
        )
    insisted, layout_name = layout_name, layout_name or _recognise(path)
    if is_file(path) != (layout_name == "file") and layout_name != "table":
        raise InputError(f"{path} cannot have the layout {layout_name}. Leave --layout out.")
    try:
        listed = islice(LAYOUTS[layout_name].list_clips(path, kept), MAX_CLIPS + 1)
        clips = ordered(listed, lambda clip: clip.utterance_id)
    except OSError as error:
        if is_remote(path) and not isinstance(error, FileNotFoundError):
            raise
        raise InputError(
            f"Cannot read {error.filename or error} as part of a {layout_name} corpus: "
            f"{error.strerror or 'it is missing'}."
        ) from None
    if reported_files := spool(clip.file for clip in clips if clip.is_reported):
        log.warning(
            "Left out, since the corpus lists them as reported: %s.", some_of(reported_files)
        )
        clips = spool(clip for clip in clips if not clip.is_reported)
    if names := some_of(clip.file for clip in clips if clip.has_rejected_transcript):
        log.warning(
            "These clips have no transcript, since their .txt is not a regular file inside the "
            "corpus: %s.",
            names,
        )
    if not clips:
        raise InputError(f"No clips found in {path}, read as the layout {layout_name}.")
    if len(clips) > MAX_CLIPS:
        raise InputError(f"{path} lists over {MAX_CLIPS:,} clips. Release it in parts.")
    if kept and (lacking := {*kept} - {name for clip in clips for name in clip.details or ()}):
        raise InputError(
            f"--keep-columns: {path} has no column {some_of(sorted(lacking))} that can be kept. "
            "Ids, paths and times never are."
        )
    lone = layout_name == "folders" and clips[0].speaker_id == clips[-1].speaker_id
    if lone and not insisted and clips[-1].utterance_id.count("/") > 1:
        raise InputError(
            f"All clips lie in subfolders of {path / clips[0].speaker_id}. Give that folder, or, "
            "if they are all one speaker's, insist with --layout folders."
        )
    runs = groupby(clip.utterance_id for clip in clips)
    if repeated := some_of(name for name, run in runs if len(list(run)) > 1):
        raise InputError(f"More than one clip has the id {repeated}. Keep one of each.")
    # Python hands over the bytes of a name that is not UTF-8 as lone surrogates.
    if garbled := some_of(bytes(c.path) for c in clips if not _is_text(c.file)):
        raise InputError(f"These names are not UTF-8: {garbled}. Rename them.")
    clips = unify_speaker_ids(clips, stored_speaker_ids or StoredSpeakerIds())
    return Corpus(path, layout_name, clips, reported_files)


def _is_text(name: str) -> bool:
    return name.encode(errors="ignore").decode() == name and "\0" not in name


def _recognise(path: Path) -> str:
    if is_file(path) and not single_file.recognises(path) and not table.recognises(path):
        raise InputError(
            f"{path} is neither audio nor a table of clips (.csv, .tsv, .jsonl, .parquet). Give "
            "the folder of the corpus, or save the table as one of those."
        )
    name = next((name for name, layout in LAYOUTS.items() if layout.recognises(path)), None)
    if name is None:
        raise InputError(
            f"The layout of {path} is not recognised: its subfolders do not look like speakers. "
            "Give a table of clips, or the folder that has one subfolder per speaker; or insist "
            "with --layout folders."
        )
    if name == "folders" and table.describes(path):
        return "table"
    if name == "folders":
        for inner in islice(
            (p for p in sorted(path.iterdir()) if is_folder(p)), _SUBFOLDERS_INSPECTED
        ):
            if any(layout.recognises(inner) for layout in _NESTED):
                raise InputError(f"{path} is not a corpus, but holds one. Give {inner} instead.")
    return name
