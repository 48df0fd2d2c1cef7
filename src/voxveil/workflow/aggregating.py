"""PRAKA's aggregation: sort the files out, let Beam count their bits, and estimate."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from voxveil.engines import LOCAL, Engines
from voxveil.errors import InputError
from voxveil.keys import Key
from voxveil.pipelines.praka_steps import TALLY
from voxveil.pipelines.sharding import cut_evenly, run_step, warm_up
from voxveil.praka import reports as report_files
from voxveil.praka.inputs import read_vocabulary
from voxveil.praka.mechanism import Mechanism
from voxveil.praka.sorting import MALFORMED, Refusals, sort_out
from voxveil.schemas.praka_tables import ESTIMATES, Estimate, TallyRequest
from voxveil.storage import files_under, write_atomically, writing
from voxveil.validation import LOWER_CASE, AnyPath, LocalPath
from voxveil.workspace import Workspace

_BITS_PER_CPU_SECOND, _SECONDS_PER_FILE = 4e9, 5e-4  # rough, only to size the shards
_MOST_SECONDS = 100


class _Options(Engines):
    reports: LocalPath
    estimates: LocalPath
    vocabulary: LocalPath | None = None
    p: float | None = None
    epsilon: float | None = None
    estimator: Annotated[Literal["best", "paper"], LOWER_CASE] = "best"


@dataclass(frozen=True)
class Aggregated:
    estimates: Path
    chart: Path
    reports: int
    words: int
    p: float
    bits: int
    epsilon_per_word: float
    margin: float  # in users: an estimate lies this close to the truth 95% of the time
    refused_files: dict[str, int]
    refused_reports: dict[str, int]


def praka_aggregate(reports: AnyPath, estimates: AnyPath, **options: Any) -> Aggregated:
    """Estimates how many users hold each word sensitive, from a report file or a folder of them."""
    given = _Options.parse({"reports": reports, "estimates": estimates, **options})
    _check_destination(given.estimates)
    warm_up("voxveil.pipelines.praka_steps")
    refusals = Refusals()
    files = _usable_files(given, refusals)
    mechanism = files[0].header.mechanism
    if given.estimator == "paper" and mechanism.bits == 1:
        raise InputError("The paper's estimator is for its own reports, made with --bits 2.")
    try:
        words = report_files.read_words(files[0])
    except report_files.UNREADABLE:
        raise InputError(f"The vocabulary in {files[0].path} is damaged. Remove it.") from None
    ones, users = _count(files, len(words) * mechanism.bits, given, refusals)
    if not users:
        raise InputError(f"Every report in {given.reports} is damaged.")
    from voxveil.praka.chart import render_chart  # Matplotlib and SciPy take seconds to import
    from voxveil.praka.estimation import estimate

    values, margin = estimate(ones, users, mechanism, given.estimator == "paper")
    rows = [
        Estimate(word, value, value - margin, value + margin, users)
        for word, value in sorted(zip(words, values.tolist(), strict=True), key=lambda w: -w[1])
    ]
    chart = given.estimates.with_suffix(".svg")
    with writing(given.estimates) as file:
        ESTIMATES.dump(file, rows, TALLY.stage)
    write_atomically(chart, render_chart(rows))
    return Aggregated(
        given.estimates, chart, users, len(words), mechanism.p, mechanism.bits, mechanism.epsilon,
        margin, dict(refusals.files), dict(refusals.reports),
    )  # fmt: skip


def _check_destination(path: Path) -> None:
    if path.suffix.lower() != ".parquet" or path.is_dir():
        raise InputError(f"{path} must name a .parquet file, for the estimates.")
    if path.exists() and not ESTIMATES.wrote(path):
        raise InputError(f"{path} exists and holds no estimates, so it is left as it is.")
    if not path.exists() and (chart_path := path.with_suffix(".svg")).exists():
        raise InputError(
            f"The chart would overwrite {chart_path}. Move it, or choose another name."
        )


def _usable_files(given: _Options, refusals: Refusals) -> list[report_files.ReportFile]:
    if not given.reports.exists():
        raise InputError(f"{given.reports} does not exist. Give the folder of reports.")
    paths = [given.reports]
    if given.reports.is_dir():
        paths = [given.reports / name for name in files_under(given.reports)]
    vocabulary = p = None
    if given.vocabulary:
        words = report_files.encode_words(list(read_vocabulary(given.vocabulary).values()))
        vocabulary = report_files.checksum(words.encode())
    if given.p is not None or given.epsilon is not None:
        p = Mechanism.of(given.p, given.epsilon, 1).p
    own = {given.estimates, given.estimates.with_suffix(".svg")}
    if not (files := sort_out((x for x in paths if x not in own), vocabulary, p, refusals)):
        reasons = "".join(f" Files refused as {why}: {n}." for why, n in refusals.files.items())
        raise InputError(f"{given.reports} holds no report that can be counted.{reasons}")
    return files


def _count(
    files: Sequence[report_files.ReportFile], bits: int, given: _Options, refusals: Refusals
) -> tuple[NDArray[np.int64], int]:
    seconds = [_SECONDS_PER_FILE + file.rows * bits / _BITS_PER_CPU_SECOND for file in files]
    # Each batch leaves a count for every bit with the driver, so batches grow longer, not more.
    scale = min(1, _MOST_SECONDS / sum(seconds))
    batches = cut_evenly([scale * each for each in seconds], given.workers)
    requests = [TallyRequest([str(file.path) for file in files[cut]], bits) for cut in batches]
    # A cluster's workers must see it. It stays after a failure, for its log.
    given.estimates.parent.mkdir(parents=True, exist_ok=True)
    shared = None if given.runner == LOCAL else given.estimates.parent
    scratch = Path(tempfile.mkdtemp(prefix=".voxveil-", dir=shared))
    costs = [sum(seconds[cut]) for cut in batches]
    tallies = run_step(TALLY, requests, costs, Workspace(scratch, Key.generate()), given)
    shutil.rmtree(scratch)
    users, damaged = (sum(getattr(t, n) for t in tallies) for n in ("reports", "damaged_files"))
    if lost := sum(file.rows for file in files) - users:
        refusals.add(MALFORMED, lost, damaged)
    return np.sum([tally.ones for tally in tallies], axis=0), users
