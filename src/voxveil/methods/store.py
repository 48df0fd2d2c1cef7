"""A perturbation on disk: safetensors, with a record of how it was made."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from voxveil.buckets import local_copy
from voxveil.errors import InputError, VoxveilError
from voxveil.methods import PROTECTORS
from voxveil.methods.base import Perturbation, Tensors
from voxveil.storage import write_atomically

FORMAT = 2


@dataclass(frozen=True)
class Record:
    method: str
    method_version: int
    settings: dict[str, Any]
    surrogates: list[dict[str, str]]
    device: str
    trained_on: list[str]  # clips, by the SHA-256 of their files
    held_out: list[str]
    held_out_similarity: float | None
    # Format 1 has neither of these.
    shortfall: str | None = None  # why the file holds no tensors
    narrow: bool = False  # learnt from so little speech that it protects those clips alone


def save_perturbation(path: Path, tensors: Tensors, record: Record) -> None:
    # One entry, because safetensors writes several in a random order.
    metadata = {"voxveil": json.dumps({"format": FORMAT, **dataclasses.asdict(record)})}
    write_atomically(path, safetensors.numpy.save(tensors, metadata), durable=True)


def read_record(path: Path) -> Record:
    with _opened(path) as (_, record):
        return record


def read_tensors(path: Path) -> Tensors:
    with _opened(path) as (file, record):
        if record.shortfall:
            raise VoxveilError(f"{path} holds no perturbation: {record.shortfall}.")
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}


def load_perturbation(path: Path) -> Perturbation:
    with _opened(path) as (_, record):
        if not (load := PROTECTORS[record.method].load):
            raise InputError(
                f"{path} holds a pseudo-voice of {record.method}, which only a job can apply. "
                "For arrays and streams, train with --method adaptive."
            )
        return load(read_tensors(path))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Record]]:
    try:
        with safetensors.safe_open(local_copy(path), "numpy") as file:
            fields = json.loads(file.metadata()["voxveil"])
            if fields.pop("format") > FORMAT:
                raise VoxveilError(f"{path} was made by a later voxveil. Upgrade to read it.")
            yield file, Record(**fields)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise VoxveilError(
            f"{path} is not a whole perturbation. Restore it from a backup, or delete it to have "
            "the speaker trained again."
        ) from None
