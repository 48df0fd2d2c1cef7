"""The Beam step that computes the checksum of a recording that is cut into segments."""

from pathlib import Path

from voxveil.buckets import as_path
from voxveil.pipelines.step import Step
from voxveil.schemas.tables import RECORDINGS, SOURCE_FILES, Recording, SourceFile
from voxveil.storage import file_sha256


def hash_recording(file: SourceFile, work_directory: Path) -> Recording:
    return Recording(file.source_path, file_sha256(as_path(file.source_path)))


HASH_RECORDING = Step("checksums", SOURCE_FILES, RECORDINGS, hash_recording, unit="files")
