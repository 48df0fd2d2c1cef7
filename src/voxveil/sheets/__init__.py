"""Tables and lists as users save them. No message quotes a cell: it may be a secret."""

import codecs
import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from voxveil.buckets import local_copy
from voxveil.errors import InputError
from voxveil.sheets.delimited import Line, RecordParser, split_line
from voxveil.spools import batches
from voxveil.storage import is_file
from voxveil.text_files import check_size, text_lines

Row = dict[str, Any]
Columns = Mapping[str, Sequence[str]]  # each column's name, and the other names that it goes by

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")

_DELIMITERS = "\t,;|"
_TITLE_LINES = 30
_JSON, _PARQUET, _SPREADSHEETS = (".jsonl", ".ndjson", ".json"), ".parquet", (".csv", ".tsv")
_REMARK = re.compile(r"\s*# |sep=.$")
SEPARATOR = re.compile(r"[\n\t;|\uff0c\uff1b\u3001]|(?<!\d),|,(?!\d{3})")  # but not in 1,000
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Sheet:
    path: Path
    names: dict[str, str]  # each known column's name, as the file has it
    rows: Iterable[tuple[int, Row]]  # with their line numbers; they can be gone through once
    header: Sequence[str]
    delimiter: str = ","

    def cell(self, row: Row, column: str) -> str:
        value = row.get(self.names[column]) if column in self.names else None
        if isinstance(value, list | dict):
            raise InputError(f"{self.path}: {column} holds a list or a record, not one value.")
        return "" if value is None else str(value).strip()

    def encode(self, rows: Sequence[Row]) -> bytes:
        """Rows in the format that this sheet came in."""
        suffix, sink = self.path.suffix.lower(), io.BytesIO()
        schema = pq.read_schema(self.path) if suffix == _PARQUET else None
        write_table(sink, suffix, list(rows[0]), rows, self.delimiter, schema)
        return sink.getvalue()


def write_table(
    file: IO[bytes],
    suffix: str,
    header: Sequence[str],
    rows: Iterable[Row],
    delimiter: str = ",",
    schema: pa.Schema | None = None,
) -> None:
    if suffix == _PARQUET:
        pieces = (pa.Table.from_pylist(batch, schema) for batch in batches(rows))
        first = next(pieces, pa.table({name: pa.array([], pa.string()) for name in header}))
        with pq.ParquetWriter(file, first.schema) as parquet:
            for piece in itertools.chain([first], pieces):
                parquet.write_table(piece)
    elif suffix in _JSON:
        file.writelines(f"{json.dumps(row, ensure_ascii=False)}\n".encode() for row in rows)
    else:
        writer = csv.writer(
            codecs.getwriter("utf-8")(file), delimiter=delimiter, lineterminator="\n"
        )
        writer.writerow(header)
        writer.writerows([escape_cell(cell, delimiter) for cell in row.values()] for row in rows)


def escape_cell(cell: Any, delimiter: str) -> Any:
    """After a space a spreadsheet sees no formula, and a reader of transcripts no difference."""
    if not isinstance(cell, str):
        return cell
    if delimiter == "\t":  # its readers take each line for a row
        cell = re.sub(r"[\r\n]+", " ", cell)
    is_formula = cell.startswith(_FORMULA) and not re.fullmatch(r"[-+][\d.]+", cell)
    return f" {cell}" if is_formula else cell


def plain_name(name: str) -> str:
    """A column's name, whatever its letter case and punctuation."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def read_table(
    path: Path, columns: Columns, required: Sequence[str], *, is_rfc_4180: bool = False
) -> Sheet | None:
    """CSV with any usual separator, JSON lines or Parquet. None for text with no such header.

    If none of the columns is required, any one of them will do. `is_rfc_4180` states that
    `write_table` wrote the file, so every quotation mark around a cell is quoting.
    """
    if not is_file(path):
        raise InputError(f"{path} is not a file.")
    check_size(path)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} cannot be read. Save it as CSV, or as JSON lines (.jsonl).")
    if suffix != _PARQUET and suffix not in _JSON:
        return _delimited(path, columns, required, is_rfc_4180)
    if suffix == _PARQUET:
        written, rows = _open_parquet(path).schema_arrow.names, _parquet_rows(path)
    else:
        written = list({name: None for _, row in _json_rows(path) for name in row})
        rows = _json_rows(path)
    names = _known(path, written, columns)
    if missing := [name for name in required or (() if names else columns) if name not in names]:
        raise InputError(f"{path} has no column {missing[0]}.")
    return Sheet(path, names, rows, written)


def read_list(path: Path, columns: Columns) -> Sheet:
    """A table that has the first of `columns`, or else one value of it on each line."""
    name = next(iter(columns))
    return read_table(path, columns, [name]) or read_lines(path, name)


def read_lines(path: Path, name: str) -> Sheet:
    return Sheet(path, {name: name}, _listed(path, name), [name])


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Without the fence of a table that was pasted from Markdown."""
    return (line for line in text_lines(path) if not re.fullmatch(r"```\w*", line[1]))


def _listed(path: Path, name: str) -> Iterator[tuple[int, Row]]:
    for number, line in _lines(path):
        value = line.strip(" " + _DELIMITERS)
        if _REMARK.match(line):
            continue
        if re.fullmatch('"[^"]*"', value):
            value = value[1:-1]
        elif SEPARATOR.search(value):
            raise InputError(
                f"{path}, line {number}: a comma or another separator could mean several values. "
                f"Put one on each line, without it, or add a header that names {name}."
            )
        yield number, {name: value}


def _known(path: Path, header: Sequence[str], columns: Columns) -> dict[str, str]:
    plain = list(map(plain_name, header))
    names = {}
    for column, aliases in columns.items():
        if found := next((name for name in (column, *aliases) if name in plain), None):
            if plain.count(found) > 1:
                raise InputError(f"{path} has the column {found} twice. Keep one.")
            names[column] = header[plain.index(found)]
    return names


def _delimited(
    path: Path, columns: Columns, required: Sequence[str], is_rfc_4180: bool
) -> Sheet | None:
    lines, is_first = _lines(path), True
    for number, line in itertools.islice(lines, _TITLE_LINES):
        if _REMARK.match(line):
            continue
        delimiter = max(_DELIMITERS, key=line.count)
        header = split_line(line, delimiter)
        names, named = _known(path, header, columns), [cell for cell in header if cell.strip()]
        if names and set(required) <= names.keys():
            if len(named) > 1 or is_first:
                delimiter = delimiter if len(header) > 1 else ","
                parser = RecordParser(path, line, delimiter, is_rfc_4180)
                rows = _read_rows(parser, header, number)
                return Sheet(path, names, rows, header, delimiter)
            # Further down a plain list, a lone column name is just another word.
            if path.suffix.lower() in _SPREADSHEETS:
                raise InputError(
                    f"{path}, line {number}: this could be a header under a title, or a word in a "
                    f"list. Make the first line the header, {next(iter(names))}."
                )
        is_first = False
    return None


def _read_rows(
    parser: RecordParser, header: list[str], header_line_number: int
) -> Iterator[tuple[int, Row]]:
    def read_body() -> Iterator[Line]:
        return (line for line in _lines(parser.path) if line[0] > header_line_number)

    for line_number, cells in parser.parse_records(read_body):
        if "".join(cells[len(header) :]).strip():
            raise InputError(
                f"{parser.path}, line {line_number}: more cells than columns. Put text that holds "
                "the separator in quotes."
            )
        if "".join(cells).strip() and cells != header:
            yield line_number, dict(itertools.zip_longest(header, cells[: len(header)]))


def _json_rows(path: Path) -> Iterator[tuple[int, Row]]:
    for number, line in _lines(path):
        try:
            yield number, dict(json.loads(line).items())
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"{path}, line {number}: not a JSON object. Put one on each line."
            ) from None


def _open_parquet(path: Path) -> pq.ParquetFile:
    try:
        return pq.ParquetFile(local_copy(path))
    except pa.ArrowInvalid:
        raise InputError(f"{path} is not a whole Parquet file.") from None


def _parquet_rows(path: Path) -> Iterator[tuple[int, Row]]:
    pieces = _open_parquet(path).iter_batches(4096)
    return enumerate((row for piece in pieces for row in piece.to_pylist()), start=1)
