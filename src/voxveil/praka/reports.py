"""The report file: one row of packed bits for each user, and nothing else about them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import Field

from voxveil.praka.mechanism import Mechanism
from voxveil.validation import Validated

Packed = NDArray[np.uint8]  # shaped (users, bytes); the first bit is a byte's highest

FORMAT = 1

_COLUMN, _HEADER, _WORDS = "report", "voxveil.praka", "voxveil.praka.words"
_BYTES_AT_ONCE = 1 << 20
_LOWEST_BITS = np.uint64(0x0101010101010101)
UNREADABLE = (OSError, ValueError, KeyError, TypeError, pa.ArrowException)


class Header(Validated):
    format: int = Field(default=FORMAT, le=FORMAT)
    mechanism: Mechanism
    words: int = Field(ge=1)
    source: str  # random, and the same for every file of one work folder
    run: int
    supersedes: tuple[int, ...]  # the earlier runs that share a user with it
    part: int
    users: int  # in all parts of the run


@dataclass(frozen=True)
class ReportFile:
    path: Path
    header: Header
    vocabulary: str  # its checksum
    rows: int


def to_column(packed: Packed) -> pa.Array:
    kind, data = pa.binary(packed.shape[1]), pa.py_buffer(np.ascontiguousarray(packed))
    return pa.Array.from_buffers(kind, len(packed), [None, data])


def from_column(column: pa.Array) -> Packed:
    width = column.type.byte_width
    flat = np.frombuffer(column.buffers()[1], np.uint8, len(column) * width, column.offset * width)
    return flat.reshape(-1, width)


def to_parquet(table: pa.Table, metadata: Mapping[str, str]) -> bytes:
    """Coin flips do not compress, and a damaged one shows only by its page's checksum."""
    sink = pa.BufferOutputStream()
    options = dict.fromkeys(("use_dictionary", "write_statistics", "store_schema"), False)
    with pq.ParquetWriter(
        sink, table.schema, compression="none", write_page_checksum=True, **options
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(dict(metadata))
    return sink.getvalue().to_pybytes()


def encode_words(words: list[str]) -> str:
    return json.dumps(words, ensure_ascii=False, separators=(",", ":"))


def checksum(encoded_words: bytes) -> str:
    return hashlib.sha256(encoded_words).hexdigest()


def encode(packed: Packed, header: Header, words: list[str]) -> bytes:
    metadata = {_HEADER: header.model_dump_json(), _WORDS: encode_words(words)}
    return to_parquet(pa.table({_COLUMN: to_column(packed)}), metadata)


def inspect(path: Path) -> ReportFile:
    """From the footer alone. Raises one of UNREADABLE unless it is a report file's."""
    with pq.ParquetFile(path) as file:
        footer, schema = file.metadata, file.schema_arrow
    header = Header.model_validate_json(footer.metadata[_HEADER.encode()])
    width = -(-header.words * header.mechanism.bits // 8)
    if schema.names != [_COLUMN] or schema.types != [pa.binary(width)]:
        raise ValueError("it does not have a report's schema")
    return ReportFile(path, header, checksum(footer.metadata[_WORDS.encode()]), footer.num_rows)


def read_words(file: ReportFile) -> list[str]:
    words = json.loads(pq.read_metadata(file.path).metadata[_WORDS.encode()])
    if len({word for word in words if word and isinstance(word, str)}) != file.header.words:
        raise ValueError("its vocabulary is not the one that it declares")
    return words


def count(path: Path, bits: int) -> tuple[NDArray[np.int64], int]:
    """How often each bit is set, and in how many well-formed reports."""
    ones, reports, padding = np.zeros(bits, np.int64), 0, (1 << -bits % 8) - 1
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        for batch in file.iter_batches(max(255, 8 * _BYTES_AT_ONCE // bits), use_threads=False):
            if not len(column := batch[0].drop_null()):
                continue
            packed = from_column(column)
            if padding and (stray := packed[:, -1] & padding).any():
                packed = packed[stray == 0]
            ones += _ones(packed)[:bits]
            reports += len(packed)
    return ones, reports


def _ones(packed: Packed) -> NDArray[np.int64]:
    """Eight bytes are added at a time, as one number: 255 rows cannot carry from byte to byte."""
    padded = np.pad(packed, ((0, -len(packed) % 255), (0, -packed.shape[1] % 8)))
    lanes, width = padded.reshape(255, -1).view(np.uint64), padded.shape[1]
    sums = [((lanes >> np.uint64(7 - bit)) & _LOWEST_BITS).sum(axis=0) for bit in range(8)]
    return np.stack(sums).view(np.uint8).reshape(8, -1, width).sum(axis=1, dtype=np.int64).T.ravel()
