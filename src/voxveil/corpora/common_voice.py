"""Common Voice: one locale's folder, with clips/ and a tab-separated table per split."""

import dataclasses
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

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
    is_usual_split,
    language_tag,
    released_splits,
    sex_of,
)
from voxveil.corpora.unicode_forms import UnicodeIndex, normalize_name
from voxveil.errors import InputError, some_of
from voxveil.schemas.tables import Clip, ReleasedClip
from voxveil.sheets import escape_cell
from voxveil.sheets.delimited import split_line
from voxveil.spools import Index
from voxveil.storage import files_under, is_folder
from voxveil.text_files import text_lines

log = logging.getLogger(__name__)

_REQUIRED = ("client_id", "path", "sentence")
# Loaders look these up by name, so every release has them, if only empty.
_ALWAYS_WRITTEN = (
    *_REQUIRED,
    *("up_votes", "down_votes", "age", "gender", "accents", "variant", "locale", "segment"),
)
_KNOWN = (*_ALWAYS_WRITTEN, "sentence_id", "sentence_domain", "accent")
_NOT_CLIP_TABLES = {"reported", "clip_durations", "validated_sentences", "unvalidated_sentences"}
_FILLED = (*_REQUIRED, "locale")

CONTAINER = "flac"
WORDS = {"clips", *_KNOWN}


def recognises(corpus: Path) -> bool:
    return is_folder(corpus / "clips") and bool(_tables(corpus))


def _tables(corpus: Path) -> list[Path]:
    return sorted(
        path
        for path in corpus.iterdir()
        if path.suffix.lower() == ".tsv"
        and not path.name.startswith(".")
        and path.stem.lower() not in _NOT_CLIP_TABLES
    )


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterable[Listed]:
    files = Index.of(filter(is_audio, files_under(folder := corpus / "clips")))
    by_stem = UnicodeIndex((name.rpartition(".")[0], name) for name in files)
    clips: Index[Listed] = UnicodeIndex()
    for table in _tables(corpus):
        for number, row in _rows(table):
            name = row["path"].strip()
            stem = name.rpartition(".")[0] if is_audio(name) else name
            clip = Listed(
                utterance_id=stem.rpartition("/")[2],
                speaker_id=row["client_id"].strip(),
                file=str(folder / (name if name in files else by_stem.get(stem, name))),
                text=row["sentence"],
                language=_locale(row),
                sex=sex_of(row.get("gender", "")),
                details={c: row[c] for c in kept if c in row and c not in _FILLED} or None,
            )
            if not clip.utterance_id or not clip.speaker_id:
                raise InputError(f"{table}, line {number}: client_id and path must have values.")
            if name.startswith("/") or ".." in name.split("/"):
                raise InputError(f"{table}, line {number}: path must name a file inside clips/.")
            first = clips.get(clip.utterance_id, clip)
            is_same_speaker = normalize_name(first.speaker_id) == normalize_name(clip.speaker_id)
            if not is_same_speaker or first.file != clip.file:
                raise InputError(
                    f"{table}, line {number}: {clip.utterance_id} is listed before with another "
                    "client_id or path. Keep one."
                )
            splits = tuple(sorted({*first.splits, table.stem}))
            clips[first.utterance_id] = dataclasses.replace(first, splits=splits)
    if unlisted := some_of(name for name in files if PurePosixPath(name).stem not in clips):
        log.warning("Left out, since no table names their speaker: %s in clips/.", unlisted)
    return clips.values()


def _locale(row: dict[str, str]) -> str | None:
    """Early releases have no locale column, but name their clips after it."""
    named = re.fullmatch(r"common_voice_(.+)_\d+(\.\w+)?", row["path"])
    given = row.get("locale", "").strip() or (named[1] if named else "")
    return language_tag(given)


def _header(table: Path, lines: Iterator[tuple[int, str]]) -> tuple[list[str], bool]:
    """Takes lines up to the one that names the required columns. Also says if it is quoted."""
    missing = list(_REQUIRED)
    for _, line in lines:
        columns = [cell.strip(' "').lower() for cell in line.split("\t")]
        if set(_REQUIRED) <= set(columns):
            if repeated := [name for name in _REQUIRED if columns.count(name) > 1]:
                raise InputError(f"{table} has the column {repeated[0]} twice. Keep one.")
            return columns, line.startswith('"')
        missing = min(missing, [name for name in _REQUIRED if name not in columns], key=len)
    raise InputError(
        f"{table} has no column {', '.join(missing)}. A Common Voice table is tab-separated, "
        "under a header; move any other .tsv file out of the folder."
    )


def _rows(table: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The format has no quoting, but a spreadsheet may have quoted every cell, the header's too."""
    lines = text_lines(table)
    columns, quoted = _header(table, lines)
    # An editor may strip the tabs of empty cells from a line's end, but these are never empty.
    needed = 1 + max(
        i for i, name in enumerate(columns) if name in (*_REQUIRED, "down_votes", "locale")
    )
    for number, line in lines:
        cells = _split_quoted_line(line, len(columns)) if quoted else line.split("\t")
        if not any(cells):
            continue
        if not needed <= len(cells) <= len(columns):
            raise InputError(
                f"{table}, line {number}: {len(cells)} cells under {len(columns)} columns. "
                "Look for a tab or a line break inside a cell."
            )
        if [cell.strip().lower() for cell in cells] != columns:
            yield number, dict(zip(columns, cells, strict=False))


def _split_quoted_line(line: str, column_count: int) -> list[str]:
    """Return the cells of `line`. Quotation marks that would join two of them are text."""
    cells, literal_cells = split_line(line, "\t", skip_spaces=False), line.split("\t")
    return literal_cells if len(cells) < len(literal_cells) <= column_count else cells


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    # One digit longer than Mozilla's, so that no real clip is named by chance.
    utterance = pseudonym(f"common_voice_{clip.language}_#########", clip.utterance_id)
    speaker = pseudonym("%" * 128, clip.speaker_id)
    return Names(utterance, speaker, f"clips/{utterance}", released_splits(clip, pseudonym))


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> Iterator[Listing]:
    tables = _tables(corpus)
    original = [name for name in _header(tables[0], text_lines(tables[0]))[0] if name in _KNOWN]
    columns = list(dict.fromkeys([*original, *_ALWAYS_WRITTEN, *columns_of(details)]))

    def rows(split: str) -> Iterator[list[str]]:
        yield columns
        for clip in (clip for clip in clips if split in clip.splits):
            cells = {
                **details.get(clip.utterance_id, NO_DETAILS),
                "client_id": clip.speaker_id,
                "path": clip.path.rpartition("/")[2],
                "sentence": clip.text or "",
                "locale": clip.language,
            }
            yield [cells.get(column, "") for column in columns]

    # A split that is empty still has its table, as loaders expect.
    splits = {table.stem for table in tables if is_usual_split(table.stem)}
    for split in sorted(splits | {split for clip in clips for split in clip.splits}):
        yield Listing(f"{split}.tsv", rows(split), _render_table)


def _render_table(rows: Iterable[Cells], file: IO[bytes]) -> None:
    file.writelines(("\t".join(map(_escape_unquoted_cell, row)) + "\n").encode() for row in rows)


def _escape_unquoted_cell(cell: str | float) -> str:
    """A spreadsheet strips leading quotation marks, so a formula after them is escaped too."""
    text = str(cell).replace("\t", " ")
    is_quoted_formula = re.match(r'"+[-=+@]', text)
    return str(escape_cell(f" {text}" if is_quoted_formula else text, "\t"))
