"""A table is one dataclass of rows. Its Arrow schema and its rules come from the annotations."""

import collections
import dataclasses
import functools
import secrets
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from types import NoneType, UnionType
from typing import IO, Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from voxveil import spools
from voxveil.buckets import local_copy
from voxveil.errors import SchemaError, some_of
from voxveil.schemas import expectations
from voxveil.schemas.rules import UNIQUE, Rule, one_of, required
from voxveil.storage import files_under, remove_files, writing

Row = TypeVar("Row")

_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    list[str]: pa.list_(pa.field("element", pa.string())),
    list[int]: pa.list_(pa.field("element", pa.int64())),
    list[float]: pa.list_(pa.field("element", pa.float32())),
}
_WHOLE_TABLE = "table.parquet"


def _column(name: str, annotation: Any) -> tuple[pa.Field, list[Rule]]:
    kind, *rules = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    nullable = get_origin(kind) in (Union, UnionType)
    if nullable:
        (kind,) = set(get_args(kind)) - {NoneType}
    else:
        rules.insert(0, required())
    if get_origin(kind) is Literal:
        rules.append(one_of(*get_args(kind)))
        kind = str
    return pa.field(name, _ARROW_TYPES[kind], nullable), rules


@dataclass(frozen=True)
class Table(Generic[Row]):
    """Stored as a folder of Parquet files. `stage` is named in the error if a rule is broken."""

    name: str
    row: type[Row]
    version: int = 1
    may_be_empty: bool = False
    under: str = ""  # the subfolder of the work folder that holds it

    @property
    def location(self) -> str:
        return f"{self.under}/{self.name}".lstrip("/")

    @property
    def columns(self) -> list[tuple[pa.Field, list[Rule]]]:
        return [_column(field.name, field.type) for field in dataclasses.fields(self.row)]  # type: ignore[arg-type]

    @property
    def schema(self) -> pa.Schema:
        metadata = {"voxveil.table": self.name, "voxveil.format": str(self.version)}
        return pa.schema([field for field, _ in self.columns], metadata)

    @property
    def suite(self) -> Any:
        return _suite(self)

    def read(self, folder: Path, stage: str) -> Sequence[Row]:
        """All rows, checked. There are none if the table was never written."""
        return self.read_files([folder / name for name in _parts(folder)], stage)

    def read_files(self, paths: Sequence[Path], stage: str) -> Sequence[Row]:
        def pieces() -> Iterator[pa.Table]:
            held, length = [], 0
            for piece in (piece for path in paths for piece in self._load(path, stage)):
                held.append(piece)
                if (length := length + len(piece)) >= spools.HELD:
                    yield pa.concat_tables(held)
                    held, length = [], 0
            if held:
                yield pa.concat_tables(held)

        checked = self._checked(pieces(), stage) if paths else ()
        return spools.spool(row for piece in checked for row in self._rows(piece))

    def write(self, folder: Path, rows: Iterable[Row], stage: str) -> None:
        """Replaces the table with the rows, unless they break a rule."""
        with writing(folder / _WHOLE_TABLE, durable=True) as file:
            self.dump(file, rows, stage)
        remove_files(folder, [name for name in _parts(folder) if name != _WHOLE_TABLE])

    def append(self, folder: Path, rows: Iterable[Row], stage: str) -> None:
        with writing(folder / f"{secrets.token_hex(8)}.parquet", durable=True) as file:
            self.dump(file, rows, stage)

    def dump(self, file: IO[bytes], rows: Iterable[Row], stage: str) -> None:
        """The rows, checked, as one Parquet file."""
        self._parquet(file, self._checked(self._arrow(rows, stage), stage))

    def wrote(self, path: Path) -> bool:
        """Whether a file is one of this table's."""
        try:
            metadata = pq.read_schema(local_copy(path)).metadata or {}
        except pa.ArrowInvalid:
            return False
        return metadata.get(b"voxveil.table") == self.name.encode()

    def check(self, rows: Iterable[Row], stage: str) -> None:
        collections.deque(self._checked(self._arrow(rows, stage), stage), maxlen=0)

    # A stage checks its workers' parts all together, which spares each worker the seconds that
    # Great Expectations takes to import, and lets rules such as uniqueness span the parts.

    def read_part(self, path: Path, stage: str) -> list[Row]:
        return [row for piece in self._load(path, stage) for row in self._rows(piece)]

    def write_part(self, path: Path, rows: Iterable[Row], stage: str) -> None:
        with writing(path, durable=True) as file:
            self._parquet(file, self._arrow(rows, stage))

    def _rows(self, table: pa.Table) -> Iterator[Row]:
        return map(self.row, *(column.to_pylist() for column in table.columns))

    def _parquet(self, file: IO[bytes], pieces: Iterable[pa.Table]) -> None:
        with pq.ParquetWriter(file, self.schema, compression="zstd") as writer:
            for piece in pieces:
                writer.write_table(piece)

    def _arrow(self, rows: Iterable[Row], stage: str) -> Iterator[pa.Table]:
        schema = self.schema
        for batch in spools.batches(rows):
            arrays = []
            for field in schema:
                try:
                    arrays.append(pa.array(list(map(attrgetter(field.name), batch)), field.type))
                except (pa.ArrowException, UnicodeError):
                    raise self._error(
                        stage, [f"column {field.name} must be {field.type}"]
                    ) from None
            yield pa.Table.from_arrays(arrays, schema=schema)

    def _load(self, path: Path, stage: str) -> Iterator[pa.Table]:
        schema = self.schema
        try:
            with pq.ParquetFile(local_copy(path), pre_buffer=False) as file:
                absent = self._absent_columns(file.schema_arrow, path, stage)
                for batch in file.iter_batches(spools.HELD, use_threads=False):
                    arrays = [
                        pa.nulls(len(batch), own.type) if own.name in absent else batch[own.name]
                        for own in schema
                    ]
                    yield pa.Table.from_arrays(arrays, schema=schema)
        except pa.ArrowInvalid:
            raise self._error(stage, [f"{path} is not a whole Parquet file"]) from None

    def _absent_columns(self, stored: pa.Schema, path: Path, stage: str) -> set[str]:
        """Formats differ only in columns that were added later, and those may be null."""
        version = (stored.metadata or {}).get(b"voxveil.format", b"none").decode()
        if version.isdigit() and int(version) > self.version:
            raise self._error(stage, [f"{path} has format {version}; upgrade voxveil to read it"])
        is_earlier = version.isdigit() and int(version) < self.version
        found, wanted = {field.name: field.type for field in stored}, self.schema
        absent = {f.name for f in wanted if is_earlier and f.nullable and f.name not in found}
        faults = [
            f"column {name} is not in its schema" for name in found if name not in wanted.names
        ]
        faults += [
            f"column {field.name} must be {field.type}, but is {found.get(field.name, 'missing')}"
            for field in wanted
            if field.name not in absent and found.get(field.name) != field.type
        ]
        if faults:
            raise self._error(stage, faults)
        return absent

    def _checked(self, pieces: Iterable[pa.Table], stage: str) -> Iterator[pa.Table]:
        """Piece by piece. What must be unique is compared between pieces by its hash."""
        hashes = {field.name: array("q") for field, rules in self.columns if UNIQUE in rules}
        suite, count = self.suite, 0
        for count, piece in enumerate(pieces, start=1):  # noqa: B007
            self._check_piece(piece, suite, stage)
            for name, seen in hashes.items():
                seen.extend(map(hash, piece[name].drop_null().to_pylist()))
            yield piece
        if not count:
            self._check_piece(self.schema.empty_table(), suite, stage)
        for name, seen in hashes.items() if count > 1 else ():
            if len(np.unique(seen)) < len(seen):
                raise self._error(stage, [f"column {name} {UNIQUE.description}"])

    def _check_piece(self, piece: pa.Table, suite: Any, stage: str) -> None:
        # Great Expectations takes NaN for a missing value, which passes any range.
        faults = [
            f"column {field.name} must be finite"
            for field in piece.schema
            if field.type == pa.float64() and pc.any(pc.is_nan(piece[field.name])).as_py()
        ]
        if faults := faults or expectations.violations(suite, piece):
            raise self._error(stage, faults)

    def _error(self, stage: str, faults: Iterable[str]) -> SchemaError:
        return SchemaError(f"Stage {stage}, table {self.name}: {some_of(faults)}.")


def _parts(folder: Path) -> list[str]:
    return [name for name in files_under(folder, missing_ok=True) if name.endswith(".parquet")]


@functools.cache
def _suite(table: Table[Any]) -> Any:
    rules = {field.name: rules for field, rules in table.columns}
    return expectations.build_suite(table.name, rules, table.may_be_empty)
