"""Common Voice Spontaneous Speech: audios/, ss-corpus-LOCALE.tsv and a table of reported clips."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

from voxveil import sheets
from voxveil.corpora.base import (
    NO_DETAILS,
    Cells,
    Details,
    Listed,
    Listing,
    Names,
    Pseudonymiser,
    columns_of,
    is_audio,
    is_release_table,
    language_tag,
    released_splits,
    sex_of,
)
from voxveil.corpora.unicode_forms import UnicodeIndex
from voxveil.errors import InputError, some_of
from voxveil.schemas.tables import Clip, ReleasedClip
from voxveil.spools import Index
from voxveil.storage import files_under, is_folder

log = logging.getLogger(__name__)

_AUDIO_DIRECTORY = "audios"
_CORPUS_TABLE, _REPORT_TABLE = "ss-corpus", "ss-reported-audios"
_REQUIRED_COLUMNS = ("client_id", "audio_file", "transcription")
_FILLED_COLUMNS = (*_REQUIRED_COLUMNS, "audio_id", "language", "split")
# Loaders look these up by name, so every release has them, even if empty.
_WRITTEN_COLUMNS = (
    *("client_id", "audio_id", "audio_file", "duration_ms", "prompt_id", "prompt"),
    *("transcription", "votes", "age", "gender", "language", "split"),
)

CONTAINER = "flac"
WORDS = {_AUDIO_DIRECTORY, _CORPUS_TABLE, *_WRITTEN_COLUMNS}


def recognises(corpus: Path) -> bool:
    return is_folder(corpus / _AUDIO_DIRECTORY) and bool(_find_tables(corpus, _CORPUS_TABLE))


def _find_tables(corpus: Path, prefix: str) -> list[Path]:
    return sorted(
        path
        for path in corpus.iterdir()
        if path.name.lower().startswith(prefix) and path.suffix.lower() == ".tsv"
    )


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    directory = corpus / _AUDIO_DIRECTORY
    files = UnicodeIndex(
        (_get_stem(name), name) for name in files_under(directory) if is_audio(name)
    )
    reported = UnicodeIndex((name, True) for name in _read_reported_clips(corpus))
    listed_stems: Index[bool] = Index()
    detail_columns = [name for name in kept if name not in _FILLED_COLUMNS]
    columns = dict.fromkeys((*_FILLED_COLUMNS, "gender", *detail_columns), ())
    for table in _find_tables(corpus, _CORPUS_TABLE):
        sheet = sheets.read_table(
            table, columns, _REQUIRED_COLUMNS, is_rfc_4180=is_release_table(table)
        )
        if not sheet:
            raise InputError(f"{table} needs a header with {', '.join(_REQUIRED_COLUMNS)}.")
        language = language_tag(table.stem[len(_CORPUS_TABLE) + 1 :])
        for line_number, row in sheet.rows:
            speaker_id, name, text, audio_id, _, split = (
                sheet.cell(row, column) for column in _FILLED_COLUMNS
            )
            if not speaker_id or not name or name.startswith("/") or ".." in name.split("/"):
                raise InputError(
                    f"{table}, line {line_number}: client_id must have a value, and audio_file "
                    f"must name a file inside {_AUDIO_DIRECTORY}/."
                )
            stem = _get_stem(name)
            listed_stems[files.get_spelling(stem)] = True
            yield Listed(
                PurePosixPath(stem).name,
                speaker_id,
                str(directory / files.get(stem, name)),
                text or None,
                language=language,
                sex=sex_of(sheet.cell(row, "gender")),
                splits=(split,) if split else (),
                details={c: sheet.cell(row, c) for c in detail_columns if c in sheet.names} or None,
                is_reported=f"audio_file {stem}" in reported or f"audio_id {audio_id}" in reported,
            )
    unlisted_stems = [stem for stem in files if stem not in listed_stems]
    for stem in (stem for stem in unlisted_stems if f"audio_file {stem}" in reported):
        yield Listed(stem, stem, str(directory / files[stem]), is_reported=True)
    if names := some_of(files[s] for s in unlisted_stems if f"audio_file {s}" not in reported):
        log.warning("Left out, since no table names their speaker: %s in %s.", names, directory)


def _get_stem(name: str) -> str:
    return name.rpartition(".")[0] if is_audio(name) else name


def _read_reported_clips(corpus: Path) -> Iterator[str]:
    """Yield `audio_file STEM` and `audio_id ID` for each reported clip, whatever the reason."""
    columns = dict.fromkeys(("audio_file", "audio_id"), ())
    for table in _find_tables(corpus, _REPORT_TABLE):
        if sheet := sheets.read_table(table, columns, ()):
            for _, row in sheet.rows:
                cells = ((column, sheet.cell(row, column)) for column in columns)
                yield from (f"{column} {_get_stem(cell)}" for column, cell in cells if cell)
        elif table.stat().st_size:
            raise InputError(f"{table} needs a header with audio_file or audio_id.")


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    utterance_id = pseudonym(f"spontaneous-speech-{clip.language}-#########", clip.utterance_id)
    speaker_id = pseudonym("%" * 128, clip.speaker_id)
    stem = f"{_AUDIO_DIRECTORY}/{utterance_id}"
    return Names(utterance_id, speaker_id, stem, released_splits(clip, pseudonym))


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> Iterator[Listing]:
    header = list(dict.fromkeys([*_WRITTEN_COLUMNS, *columns_of(details)]))

    def build_rows(language: str) -> Iterator[Cells]:
        yield header
        for clip in (clip for clip in clips if clip.language == language):
            cells = {
                **details.get(clip.utterance_id, NO_DETAILS),
                "client_id": clip.speaker_id,
                "audio_id": clip.utterance_id,
                "audio_file": clip.path.rpartition("/")[2],
                "transcription": clip.text or "",
                "language": language,
                "split": "".join(clip.splits),
            }
            yield [cells.get(column, "") for column in header]

    def render_table(rows: Iterable[Cells], file: IO[bytes]) -> None:
        body = (dict(zip(header, row, strict=True)) for row in itertools.islice(rows, 1, None))
        sheets.write_table(file, ".tsv", header, body, "\t")

    for language in sorted({clip.language for clip in clips}):
        yield Listing(f"{_CORPUS_TABLE}-{language}.tsv", build_rows(language), render_table)
