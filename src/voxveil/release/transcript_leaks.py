"""Finding source metadata inside transcripts.

It does not trust the corpus reader: rows that a reader merged are absent from its clips, so the
structure of each text and the raw lines of the source's tables are examined as well.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from voxveil.corpora.base import AUDIO_SUFFIXES, Listed, is_audio
from voxveil.corpora.table import COLUMNS
from voxveil.corpora.unicode_forms import normalize_name
from voxveil.sheets import plain_name
from voxveil.spools import Index
from voxveil.text_files import text_lines

_DELIMITERS = "\t|,;"
_MAX_NAME_LENGTH = 255
_MAX_HEADER_LINE = 30
_PATH_COLUMNS = {"path", *COLUMNS["path"]}
_AUDIO_SUFFIX = re.compile(
    rf"(?:{'|'.join(map(re.escape, sorted(AUDIO_SUFFIXES)))})(?![a-z0-9])", re.IGNORECASE
)
# A comma or a semicolon that white space follows is punctuation.
_SEPARATOR = re.compile(r"[\t|]|[,;](?=\S)")
_TOKEN = re.compile(r"\w[\w-]*")
_NUMBER_OR_DATE = re.compile(r"\d+|\d{1,4}-\d\d?-\d\d?|\d\d?-\d\d?-\d{4}|\d+-\d+")


class TranscriptLeakDetector:
    def __init__(self, clips: Sequence[Listed], tables: Iterable[Path]) -> None:
        """`clips` are the source's, and `tables` its delimited text files."""
        self._clips, self._tables = clips, list(tables)

    def find_leaks(self, texts: Iterable[tuple[str, str | None]]) -> Iterator[tuple[str, str]]:
        """Yield the utterance id and the kind of leak for each of `texts` that has one."""
        fragments: Index[str] = Index()  # text lines that hold a separator, to their utterance id
        for utterance_id, original_text in texts:
            text = normalize_name(original_text or "")
            if _has_file_name_cell(text):
                yield utterance_id, "another row of a table"
            elif any(name in self._file_names for name in _list_file_name_candidates(text)):
                yield utterance_id, "the name of a source file"
            elif any(token in self._identifiers for token in _list_id_candidates(text)):
                yield utterance_id, "the id of a source clip or speaker"
            elif _SEPARATOR.search(text):
                lines = filter(_SEPARATOR.search, text.split("\n"))
                fragments.update((_strip_quoting(line), utterance_id) for line in lines)
        for table in self._tables if fragments else ():
            for fragment in _list_adjacent_cells(table):
                if merged_id := fragments.pop(fragment, None):
                    yield merged_id, "cells of another column"

    # Most corpora have no text that needs a lookup, so the indexes are built on first use.

    @functools.cached_property
    def _file_names(self) -> Index[bool]:
        return Index.of(normalize_name(clip.file.rpartition("/")[2]) for clip in self._clips)

    @functools.cached_property
    def _identifiers(self) -> Index[bool]:
        """The distinctive ids and file stems, except those that are their clip's whole text."""
        return Index.of(
            normalize_name(name)
            for clip in self._clips
            for stem in [clip.file.rpartition("/")[2].rpartition(".")[0]]
            for name in {clip.utterance_id, clip.speaker_id, stem}
            if _is_distinctive_id(name) and name != (clip.text or "").strip()
        )


def _has_file_name_cell(text: str) -> bool:
    """Return whether `text` has separated cells, of which one is the name of an audio file.

    Prose has commas and semicolons, so those separate cells only in a text of several lines.
    """
    if not _AUDIO_SUFFIX.search(text):
        return False
    separator = re.compile(f"[{_DELIMITERS}]" if "\n" in text else "[\t|]")
    rows = (separator.split(line) for line in text.split("\n"))
    return any(is_audio(_strip_quoting(cell)) for cells in rows if len(cells) > 1 for cell in cells)


def _is_distinctive_id(name: str) -> bool:
    """Return whether `name` cannot be a word, a number or a date that somebody says."""
    return (
        len(name) >= 8 and sum(map(str.isdigit, name)) >= 3 and not _NUMBER_OR_DATE.fullmatch(name)
    )


def _list_id_candidates(text: str) -> Iterator[str]:
    for token in _TOKEN.findall(text) if re.search(r"\d", text) else ():
        # Where a line break was lost, an id follows the last word without a space.
        without_word = re.sub(r"^[^\W\d]+", "", token)
        without_cjk = re.sub(r"^[^\x00-\x7f]+", "", token)
        yield from filter(_is_distinctive_id, {token, without_word, without_cjk})


def _list_file_name_candidates(text: str) -> Iterator[str]:
    """Yield each substring that ends in an audio suffix and starts at a word boundary."""
    for suffix in _AUDIO_SUFFIX.finditer(text):
        for start in range(max(0, suffix.end() - _MAX_NAME_LENGTH), suffix.start()):
            if not start or not (text[start - 1].isascii() and text[start - 1].isalnum()):
                yield text[start : suffix.end()]


def _strip_quoting(text: str) -> str:
    return text.replace('"', "").strip()


def _list_adjacent_cells(table: Path) -> Iterator[str]:
    """Yield each run of adjacent cells from the lines that are complete rows without quoting."""
    delimiter, column_count = "", 0
    for line_number, line in text_lines(table):
        if not delimiter:
            if line_number > _MAX_HEADER_LINE:
                return
            candidate = max(_DELIMITERS, key=line.count)
            header = line.split(candidate)
            if len(header) > 1 and not _PATH_COLUMNS.isdisjoint(map(plain_name, header)):
                delimiter, column_count = candidate, len(header)
        elif line.count(delimiter) + 1 == column_count:
            cells = normalize_name(line).split(delimiter)
            if any(is_audio(_strip_quoting(cell)) for cell in cells):
                for start in range(column_count - 1):
                    for stop in range(start + 2, column_count + 1):
                        yield _strip_quoting(delimiter.join(cells[start:stop]))
