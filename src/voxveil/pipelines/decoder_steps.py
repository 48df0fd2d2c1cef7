"""The step that finds which sources an earlier decoder downmixed to near silence."""

from dataclasses import dataclass
from pathlib import Path

from voxveil.audio.files import has_inverted_channel
from voxveil.pipelines.step import Step
from voxveil.schemas.table import Table
from voxveil.schemas.tables import SOURCE_FILES, SourceFile


@dataclass(frozen=True, slots=True)
class PolarityCheck:
    has_inverted_channel: bool


def check_polarity(file: SourceFile, work: Path) -> PolarityCheck:
    return PolarityCheck(has_inverted_channel(file.source_path))


POLARITY_CHECKS = Table("polarity_checks", PolarityCheck)  # removed once it has been read
CHECK_POLARITY = Step("ingest", SOURCE_FILES, POLARITY_CHECKS, check_polarity)
