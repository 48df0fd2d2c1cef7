"""The tables of PRAKA's aggregation."""

from dataclasses import dataclass
from typing import Annotated

from voxveil.schemas.rules import between
from voxveil.schemas.table import Table
from voxveil.schemas.tables import UniqueId

Count = Annotated[int, between(0, 10**15)]


@dataclass(frozen=True, slots=True)
class TallyRequest:
    paths: list[str]
    bits: Count


@dataclass(frozen=True, slots=True)
class Tally:
    ones: list[int]
    reports: Count
    damaged_files: Count


@dataclass(frozen=True, slots=True)
class Estimate:
    word: UniqueId
    estimate: float
    lower: float
    upper: float
    reports: Count


TALLY_REQUESTS = Table("tally_requests", TallyRequest)
TALLIES = Table("tallies", Tally)
ESTIMATES = Table("estimates", Estimate)
