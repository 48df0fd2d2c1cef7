"""Splitting the lines of a delimited table into records.

A table may quote cells as RFC 4180 does, or have no quoting, in which case a quotation mark is
text. A quoted cell that would enclose other cells or rows is never accepted as one value.
"""

import csv
import functools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from voxveil.errors import InputError
from voxveil.text_files import MAX_LINE

Line = tuple[int, str]  # the line number and the text

_FILE_NAME = re.compile(r".*[^\s.]\.(?:[a-z][a-z0-9]{1,3}|3gp)", re.IGNORECASE)
_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d),(?=\d{3}\b)")
_RARE_IN_PROSE = "\t|"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


class _Quoting(Enum):
    ABSENT = auto()  # no cell of the record is quoted
    OPTIONAL = auto()  # the quotation marks may be either syntax or text
    REQUIRED = auto()  # they can only be syntax
    LITERAL = auto()  # they can only be text


@dataclass(frozen=True, slots=True)
class _Record:
    line_number: int
    line: str
    cells: list[str]
    quoting: _Quoting


def split_line(line: str, delimiter: str, *, skip_spaces: bool = True) -> list[str]:
    """Return the cells of one line. Quotation marks that are not valid quoting are text."""
    try:
        return next(_make_reader([line], delimiter, skip_spaces))
    except csv.Error:
        return line.split(delimiter)


def _make_reader(
    lines: Iterable[str], delimiter: str, skip_spaces: bool = True
) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces, strict=True)


def _has_file_name(cells: Iterable[str]) -> bool:
    return any(_FILE_NAME.fullmatch(cell.strip(' "\n')) for cell in cells)


@dataclass(frozen=True)
class RecordParser:
    path: Path
    header_line: str
    delimiter: str
    is_rfc_4180: bool = False  # the table is known to quote, so no quotation mark is ambiguous

    def parse_records(
        self, read_lines: Callable[[], Iterator[Line]]
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield the first line number and the cells of each record.

        `read_lines` returns the lines below the header. It is called a second time if the
        meaning of a pair of quotation marks depends on the rest of the table.
        """
        is_unquoted = functools.cache(lambda: self._is_unquoted(read_lines()))
        for record in self._scan_lines(read_lines()):
            if record.quoting is _Quoting.OPTIONAL and is_unquoted():
                yield record.line_number, self._split_literally(record.line)
            else:
                yield record.line_number, record.cells

    @functools.cached_property
    def _column_count(self) -> int:
        return len(split_line(self.header_line, self.delimiter))

    def _is_unquoted(self, lines: Iterator[Line]) -> bool:
        """Return whether some record has literal quotation marks and none requires quoting."""
        if self.is_rfc_4180 or '"' in self.header_line:
            return False
        has_literal_quotes = False
        for record in self._scan_lines(lines):
            if record.quoting is _Quoting.REQUIRED:
                return False
            has_literal_quotes |= record.quoting is _Quoting.LITERAL
        return has_literal_quotes

    def _scan_lines(self, lines: Iterator[Line]) -> Iterator[_Record]:
        pushed_back: deque[Line] = deque()

        def read_line() -> Line | None:
            return pushed_back.popleft() if pushed_back else next(lines, None)

        def feed_reader(consumed: list[Line]) -> Iterator[str]:
            yield consumed[0][1] + "\n"
            # Only the last pushed-back line may start a multi-line record: parsing stays linear.
            while not pushed_back and (line := next(lines, None)):
                consumed.append(line)
                yield line[1] + "\n"

        for line_number, line in iter(read_line, None):
            literal_cells = self._split_literally(line)
            if '"' not in line or not any(cell.startswith('"') for cell in literal_cells):
                yield _Record(line_number, line, literal_cells, _Quoting.ABSENT)
                continue
            consumed = [(line_number, line)]
            try:
                cells = next(_make_reader(feed_reader(consumed), self.delimiter))
            except csv.Error:
                self._require_separate_row(consumed)
            else:
                if self.is_rfc_4180 or not self._encloses_other_cells(consumed, cells):
                    yield _Record(line_number, line, cells, _classify_quoting(cells, literal_cells))
                    continue
            pushed_back.extend(consumed[1:])
            yield _Record(line_number, line, literal_cells, _Quoting.LITERAL)

    def _split_literally(self, line: str) -> list[str]:
        return [cell.lstrip(" ") for cell in line.split(self.delimiter)]

    def _require_separate_row(self, lines: Sequence[Line]) -> None:
        """Raise InputError unless the first of `lines`, whose quoting is invalid, is a row."""
        rows = [line.split(self.delimiter) for _, line in lines[:2]]
        if len(rows[0]) >= self._column_count:
            is_row = self.delimiter in _RARE_IN_PROSE or _has_file_name(rows[0])
        else:
            is_row = all(len(cells) > 1 and _has_file_name(cells) for cells in rows)
        if not is_row:
            raise InputError(
                f"{self.path}, line {lines[0][0]}: a quote is not closed as it should be."
            )

    def _encloses_other_cells(self, lines: Sequence[Line], cells: Sequence[str]) -> bool:
        """Return whether the quoted `cells`, parsed from `lines`, span cells or rows of the table.

        Raises InputError if both readings are plausible.
        """
        if len(lines) > 1 and len(cells) == 1:
            return True
        cell_counts = [line.count(self.delimiter) + 1 for _, line in lines]
        if len(lines) > 1 and len(cells) > self._column_count == min(cell_counts):
            return True  # the last cell of one row and the first of the next
        enclosing_cells = [cell for cell in cells if self._has_separator(cell, len(lines))]
        if not enclosing_cells:
            return False
        enclosed = re.split(f"[\n{self.delimiter}]", "\n".join(enclosing_cells))
        if len(lines) == 1:
            if not len(cells) < cell_counts[0] <= self._column_count:
                return False
            if self.delimiter in _RARE_IN_PROSE or _has_file_name(enclosed):
                return True
        elif _has_file_name(enclosed):
            return True
        elif not _has_file_name(cells):
            return len(cells) != self._column_count or max(cell_counts[1:]) >= self._column_count
        elif len(cells) == self._column_count and (
            min(cell_counts) < self._column_count or '"' in self.header_line
        ):
            return False
        raise InputError(
            f"{self.path}, line {lines[0][0]}: a pair of quotation marks may enclose one cell, or "
            "be text in separate cells. Save the table as JSON lines (.jsonl) or Parquet."
        )

    def _has_separator(self, cell: str, line_count: int) -> bool:
        """Return whether `cell` holds the delimiter other than as punctuation of prose."""
        if self.delimiter in _RARE_IN_PROSE or f"{self.delimiter} " in self.header_line:
            return self.delimiter in cell
        if line_count == 1:
            cell = _THOUSANDS_SEPARATOR.sub("", cell)
        pieces = cell.split(self.delimiter)[1:]
        return any(piece and not piece[0].isspace() for piece in pieces) or (
            line_count > 1 and bool(pieces) and _has_file_name(re.split("[\n,;]", cell))
        )


def _classify_quoting(cells: Sequence[str], literal_cells: Sequence[str]) -> _Quoting:
    if len(cells) != len(literal_cells):
        return _Quoting.REQUIRED
    quoted = [cell for cell, literal in zip(cells, literal_cells, strict=True) if cell != literal]
    if any(not cell or '"' in cell or "\n" in cell for cell in quoted) or _has_file_name(quoted):
        return _Quoting.REQUIRED
    return _Quoting.OPTIONAL
