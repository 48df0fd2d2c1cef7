"""What Beam's workers do with PRAKA's reports."""

from pathlib import Path

import numpy as np

from voxveil.errors import VoxveilError
from voxveil.pipelines.step import Step
from voxveil.praka.reports import UNREADABLE, count
from voxveil.schemas.praka_tables import TALLIES, TALLY_REQUESTS, Tally, TallyRequest


def tally(request: TallyRequest, work: Path) -> Tally:
    ones, reports, damaged = np.zeros(request.bits, np.int64), 0, 0
    for path in request.paths:
        try:
            its_ones, its_reports = count(Path(path), request.bits)
        except FileNotFoundError:
            raise VoxveilError(f"A worker cannot see {path}") from None
        except UNREADABLE:
            damaged += 1
        else:
            ones, reports = ones + its_ones, reports + its_reports
    return Tally(ones.tolist(), reports, damaged)


TALLY = Step("aggregate", TALLY_REQUESTS, TALLIES, tally, "batches")
