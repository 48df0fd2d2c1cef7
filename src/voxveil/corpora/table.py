"""A table of clips, as CSV, TSV, JSON lines or Parquet: a path and a speaker on each row."""

import itertools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from voxveil import sheets
from voxveil.audio.sources import WHOLE, Span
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
    is_usual_split,
    language_tag,
    released_splits,
    sex_of,
)
from voxveil.corpora.references import folder_of, located, read_seconds, read_span
from voxveil.corpora.unicode_forms import PathResolver
from voxveil.errors import InputError
from voxveil.schemas.tables import RELEASE_MANIFEST, Clip, ReleasedClip
from voxveil.storage import is_file, is_folder

log = logging.getLogger(__name__)


def _times(*names: str) -> tuple[str, ...]:
    units = ("", "_s", "_sec", "_seconds", "_time", "_time_s", "time")
    return tuple(name + unit for name in names for unit in units)


COLUMNS = {
    "path": (
        *("audio_filepath", "audio_path", "audio_file", "file_path", "filepath", "file_name"),
        *("filename", "wav_filename", "wav_path", "file", "wav", "audio"),
    ),
    "speaker_id": ("speaker", "speakerid", "spk_id", "spk", "client_id", "speaker_name"),
    "utterance_id": ("utt_id", "utt", "clip_id", "segment_id", "id"),
    "text": ("transcript", "transcription", "sentence", "normalized_text", "wrd", "utterance"),
    "language": ("locale", "lang"),
    "split": ("subset",),
    "start": _times("start", "begin", "segment_start"),
    "offset": (),
    "end": _times("end", "stop", "segment_end"),
    "duration": _times("duration", "dur"),
    "channel": (),
    "gender": ("sex",),
}
_REQUIRED = ("path", "speaker_id")
_USUAL_NAMES = {"clips", "metadata", "manifest", "data"}
_NAMES = {name for column, aliases in COLUMNS.items() for name in (column, *aliases)}
# Passed over, one of these would release a whole recording where only a part was meant.
_PLACING = {
    "start": r"(.*_)?(start|begin|onset)(?!.*date)(_.*)?|from|tmin|.*_offset|offset_.*",
    "end": r"(.*_)?(end|stop)(?!.*date)(_.*)?|to|tmax",
    "duration": r"(dur|duration|length|len)(_.*)?",
    "channel": r"ch|chan|channel_(id|index|idx|number|num|no)",
}

CONTAINER = None
WORDS = {"audio", *_USUAL_NAMES, *_NAMES}


def recognises(corpus: Path) -> bool:
    return (
        corpus.suffix.lower() in (*sheets.SUFFIXES, ".json")
        if is_file(corpus)
        else len(_tables(corpus)) == 1
    )


def describes(corpus: Path) -> bool:
    """Whether a folder is as Hugging Face lays audio out: its subfolders need not be speakers."""
    tables = _tables(corpus)
    if [path.stem.lower() for path in tables] != ["metadata"]:
        return False
    try:
        return bool(sheets.read_table(tables[0], COLUMNS, _REQUIRED))
    except InputError:
        return False


def _tables(corpus: Path) -> list[Path]:
    return [
        path
        for path in (sorted(corpus.glob("[!.]*")) if is_folder(corpus) else [corpus])
        if path.suffix.lower() in sheets.SUFFIXES
        and is_file(path)
        and not RELEASE_MANIFEST.wrote(path)
    ]


def _open(corpus: Path, kept: Sequence[str] = ()) -> sheets.Sheet:
    if len(tables := _tables(corpus) if is_folder(corpus) else [corpus]) != 1:
        raise InputError(f"{corpus} holds {len(tables)} tables. Give the table's own path.")
    columns = COLUMNS | {name: () for name in kept if name not in _NAMES}
    is_rfc_4180 = is_release_table(tables[0])
    if not (sheet := sheets.read_table(tables[0], columns, _REQUIRED, is_rfc_4180=is_rfc_4180)):
        lacking = "speaker_id" if sheets.read_table(tables[0], columns, ["path"]) else "path"
        raise InputError(
            f"{tables[0]} has no column {lacking}. A table of clips needs a header with path and "
            "speaker_id."
        )
    return sheet


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    sheet, ahead = _open(corpus, kept), _open(corpus)
    home = sheet.path.parent
    paths = filter(None, (ahead.cell(row, "path") for _, row in ahead.rows))
    folder = folder_of(paths, (home, home / "clips", Path.cwd()), sheet.path)
    _refuse_unread_places(sheet)
    if "text" not in sheet.names:
        log.warning("%s has no column text, so the clips have no transcripts.", sheet.path)
    wanted = [name for name in kept if name in sheet.names.keys() - _NAMES | {"gender"}]
    resolver = PathResolver()
    for number, row in sheet.rows:
        where = f"{sheet.path}, line {number}"
        path, speaker, name, text, language, split = (
            sheet.cell(row, column) for column in itertools.islice(COLUMNS, 6)
        )
        if not path or not speaker:
            raise InputError(f"{where}: the path and the speaker must have values.")
        if language and not language_tag(language):
            raise InputError(f"{where}: {language!r} is not a language tag, such as en or zh-CN.")
        span = _span(sheet, row, where)
        yield Listed(
            name or _default_id(path, span),
            speaker,
            str(resolver.resolve_path(located(folder, path))),
            text or None,
            language=language_tag(language),
            sex=sex_of(sheet.cell(row, "gender")),
            splits=(split,) if split else (),
            span=span,
            details={column: sheet.cell(row, column) for column in wanted if column in sheet.names}
            or None,
        )


def _refuse_unread_places(sheet: sheets.Sheet) -> None:
    if {"start", "offset"} <= (read := {*sheet.names}):
        raise InputError(f"{sheet.path} has both a start and an offset. Keep one.")
    is_cut = bool({"start", "offset"} & read)
    if "end" in read or not is_cut:
        read.add("duration")
    elif "duration" in read:
        read.add("end")
    for name in (name for name in sheet.header if name not in sheet.names.values()):
        if any(
            re.fullmatch(_PLACING[own], sheets.plain_name(name)) for own in _PLACING.keys() - read
        ):
            raise InputError(
                f"{sheet.path}: the column {name} may say where a clip lies in its file. Call it "
                "start, end or duration, in seconds, or channel; or else remove it."
            )


def _span(sheet: sheets.Sheet, row: sheets.Row, where: str) -> Span:
    def seconds(column: str) -> float | None:
        return read_seconds(sheet.cell(row, column), where, decimal_comma=sheet.delimiter == ";")

    start, end = seconds("offset" if "offset" in sheet.names else "start"), seconds("end")
    if start is None and end is not None and {"start", "offset"} & sheet.names.keys():
        raise InputError(f"{where}: the clip has an end but no start. Give both, or neither.")
    # With no start, a duration only describes the whole file.
    if start is not None and (duration := seconds("duration")) is not None:
        if end is None:
            end = None if duration == -1 else round(start + duration, 6)
        elif end - start > 100 * duration > 0:
            raise InputError(f"{where}: the times do not fit the duration. Give them in seconds.")
    return read_span(start, end, sheet.cell(row, "channel"), where)


def _default_id(path: str, span: Span) -> str:
    path = path.replace("\\", "/")
    stem = path.rpartition(".")[0] if is_audio(path) else path
    return stem if span == WHOLE else span.of(stem)


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    speaker = pseudonym("speaker-%%%%%%%%", clip.speaker_id)
    utterance = pseudonym("clip-%%%%%%%%%%%%", clip.utterance_id)
    return Names(
        utterance, speaker, f"audio/{speaker}/{utterance}", released_splits(clip, pseudonym)
    )


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> list[Listing]:
    """In the same format, and under the same names for the columns that are released."""
    sheet = _open(corpus, kept := columns_of(details))
    columns = [column for column in sheet.names if column != "gender" or column in kept]
    columns.sort(key=lambda column: sheet.header.index(sheet.names[column]))
    header = [sheet.names[column] for column in columns]
    suffix, stem = sheet.path.suffix.lower(), sheet.path.stem.lower()
    suffix = suffix if suffix in sheets.SUFFIXES else {".json": ".jsonl"}.get(suffix, ".csv")
    usual = (stem in _USUAL_NAMES or is_usual_split(stem)) and stem + suffix != "manifest.parquet"

    def row(clip: ReleasedClip) -> Cells:
        cells: dict[str, str | float] = {
            **details.get(clip.utterance_id, NO_DETAILS),
            "path": clip.path,
            "speaker_id": clip.speaker_id,
            "utterance_id": clip.utterance_id,
            "text": clip.text or "",
            "language": clip.language,
            "split": "".join(clip.splits),
            **dict.fromkeys(("start", "offset"), 0.0),
            **dict.fromkeys(("end", "duration"), clip.duration_s),
            "channel": 0,
        }
        return [cells.get(column, "") for column in columns]

    def render(rows: Iterable[Cells], file: IO[bytes]) -> None:
        body = (dict(zip(header, row, strict=True)) for row in itertools.islice(rows, 1, None))
        sheets.write_table(file, suffix, header, body, sheet.delimiter)

    name = f"{stem if usual else 'clips'}{suffix}"
    return [Listing(name, itertools.chain([header], map(row, clips)), render)]
