"""`restore`: transcripts of a release, in whatever form, with the real words put back."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from voxveil.corpora.base import is_audio
from voxveil.errors import InputError
from voxveil.keywords.restoring import restore_text
from voxveil.release.description import DESCRIPTION_FILE
from voxveil.schemas.keyword_tables import SUBSTITUTIONS, Substitution
from voxveil.sheets import Sheet, read_table
from voxveil.storage import files_under, write_atomically
from voxveil.text_files import text_lines
from voxveil.validation import AnyPath, LocalPath, Place, Validated
from voxveil.workspace import read_marker

log = logging.getLogger(__name__)

STAGE = "restore"

_COLUMNS = {
    "utterance_id": (
        *("released_path", "path", "audio_filepath", "file", "file_name", "filename", "audio"),
        *("id", "utt_id", "utterance", "clip"),
    ),
    "text": ("transcript", "transcription", "hypothesis", "sentence"),
}


class _Options(Validated):
    transcripts: LocalPath
    work: Place
    output: LocalPath | None = None


@dataclass(frozen=True)
class Restored:
    texts: dict[str, str]  # by the name that the transcripts give each clip
    content: str | None  # the whole of them, in their own format, unless it went to `output`
    output: Path | None
    restored: int
    not_found: int  # replacements of which nothing could be found in their transcript


def restore(transcripts: AnyPath, work: AnyPath, **options: Any) -> Restored:
    """Takes a table, lines of a name and its text, a folder of text files, or one clip's text."""
    given = _Options.parse({"transcripts": transcripts, "work": work, **options})
    path, output = given.transcripts, given.output
    if output and output.exists():
        raise InputError(f"{output} exists, and is left as it is. Name a new file.")
    if output and any((folder / DESCRIPTION_FILE).exists() for folder in output.parents):
        raise InputError(f"{output} lies inside a release, which must not hold the real words.")
    if not output and path.suffix.lower() == ".parquet":
        raise InputError("Parquet cannot be printed. Name a file with --output.")
    restorer = _Restorer(given.work)
    if path.is_dir():
        data = restorer.folder(path)
    elif sheet := read_table(path, _COLUMNS, list(_COLUMNS)):
        data = restorer.table(sheet)
    else:
        data = restorer.lines(path)
    if restorer.not_found:
        log.warning("%d words were not put back: nothing shows their place.", restorer.not_found)
    if output:
        write_atomically(output, data)
    content = None if output else data.decode().removesuffix("\n")
    return Restored(restorer.texts, content, output, restorer.restored, restorer.not_found)


class _Restorer:
    def __init__(self, work: Path) -> None:
        if not read_marker(work) or not (work / SUBSTITUTIONS.location).exists():
            raise InputError(
                f"{work} has no substitution log. Name the work folder of a release that was made "
                "with --keywords or --redact."
            )
        self._log = SUBSTITUTIONS.read(work / SUBSTITUTIONS.location, STAGE)
        self._by_name = _by_name(self._log)
        self.texts: dict[str, str] = {}
        self._left: dict[str, int] = {}  # by released path: words that are not back yet
        self.restored = 0

    @property
    def not_found(self) -> int:
        return sum(self._left.values())

    def table(self, sheet: Sheet) -> bytes:
        rows = []
        for number, row in sheet.rows:
            name, heard = (sheet.cell(row, column) for column in _COLUMNS)
            text = self._restore(name, heard, f"{sheet.path}, line {number}")
            rows.append(row if text == heard else row | {sheet.names["text"]: text})
        return sheet.encode(_some(rows, sheet.path))

    def folder(self, folder: Path) -> bytes:
        lines = []
        for name in (name for name in files_under(folder) if name.lower().endswith(".txt")):
            text = self._restore(name[:-4], _joined(folder / name), str(folder / name))
            lines.append(f"{name[:-4]} {' '.join(text.splitlines())}\n")
        return "".join(_some(lines, folder)).encode()

    def lines(self, path: Path) -> bytes:
        parts = {number: line.split(maxsplit=1) for number, line in text_lines(path)}
        if not any(self._find(name) for name, *_ in parts.values()):
            if self._find(path.stem) or len(self._log) == 1:
                name = path.stem if self._find(path.stem) else self._log[0].released_path
                return f"{self._restore(name, _joined(path), str(path))}\n".encode()
            raise InputError(
                f"{path} names no clip of this release. Begin each line with a clip's name, or "
                "give a table with the columns utterance_id and text."
            )
        return "".join(
            f"{name} {self._restore(name, ''.join(rest), f'{path}, line {number}')}\n"
            for number, (name, *rest) in parts.items()
        ).encode()

    def _find(self, name: str) -> Substitution | None:
        path = PurePosixPath(name.replace("\\", "/"))
        parts = (path.with_suffix("") if is_audio(path.name) else path).parts
        return self._by_name.get("/".join(parts[-2:])) or self._by_name.get("/".join(parts[-1:]))

    def _restore(self, name: str, heard: str, where: str) -> str:
        """A clip may have several rows, one for each of its segments."""
        if not (row := self._find(name)):
            raise InputError(f"{where}: this release has no such clip. Is --work its work folder?")
        text, restored = restore_text(heard, row) if row.originals else (heard, 0)
        left = self._left.get(row.released_path, len(row.originals))
        self._left[row.released_path] = max(0, left - restored)
        self.restored += restored
        self.texts[name] = f"{self.texts.get(name, '')} {text}".lstrip()
        return text


def _by_name(log: Sequence[Substitution]) -> dict[str, Substitution | None]:
    """A clip goes by its file's name, with its folder's if that alone would not do."""
    rows: dict[str, Substitution | None] = {}
    for row in log:
        parts = PurePosixPath(row.released_path).with_suffix("").parts
        for name in {parts[-1], "/".join(parts[-2:])}:
            earlier = rows.get(name, row)
            rows[name] = row if earlier and earlier.utterance_id == row.utterance_id else None
    return rows


def _joined(path: Path) -> str:
    return "\n".join(line for _, line in text_lines(path))


def _some(items: list[Any], path: Path) -> list[Any]:
    if not items:
        raise InputError(f"{path} holds no transcript.")
    return items
