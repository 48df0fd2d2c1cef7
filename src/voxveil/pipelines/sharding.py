"""Running a step over rows: cut them into shards, hand Beam their paths, count the results."""

import functools
import logging
import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voxveil import nursery
from voxveil.buckets import is_remote
from voxveil.child import ChildDiedError, run_in_child
from voxveil.engines import Engines
from voxveil.errors import VoxveilError
from voxveil.pipelines.step import CRASHED, Input, Output, Step, last_row_begun
from voxveil.progress import progress_bar
from voxveil.spools import spool
from voxveil.storage import files_under, remove
from voxveil.workspace import Workspace

log = logging.getLogger(__name__)

ATTEMPTS = 3

_BETWEEN_ROWS = _PENDING = -1
_CRASHED = -2
_MOST_FRUITLESS_DEATHS = 10  # after that it is the step, not a row
_SECONDS_TO_START_WORKERS = 0.6  # a lone worker needs no process of its own
_SHARDS_PER_WORKER = 8
_LEAST_SHARD_SECONDS = 0.3
_MOST_SHARD_SECONDS = 30


def warm_up(*modules: str) -> None:
    """Has Beam and these imported for later stages, while the driver gets on with its own work."""
    nursery.preload("voxveil.pipelines.pipeline", "voxveil.pipelines.runners", *modules)


def cut_evenly(seconds: ArrayLike, workers: int) -> list[slice]:
    """Runs of rows that cost about the same, given each row's rough CPU seconds.

    They must be even, because Beam deals them out once, up front.
    """
    ends = np.cumsum(seconds)
    total = float(ends[-1])
    rounds = max(_SHARDS_PER_WORKER, math.ceil(total / _MOST_SHARD_SECONDS / workers))
    count = max(1, min(rounds * workers, int(total / _LEAST_SHARD_SECONDS)))
    if count > workers:
        count -= count % workers
    cuts = np.searchsorted(ends, total * np.arange(1, count) / count, side="right").tolist()
    edges = sorted({0, *cuts, len(ends)})
    return list(map(slice, edges, edges[1:]))


def run_step(
    step: Step[Input, Output],
    rows: Sequence[Input],
    seconds: Iterable[float],
    workspace: Workspace,
    engines: Engines,
) -> Sequence[Output]:
    """One result per row, in order. They also stay in the step's table, to outlast a kill."""
    if not rows:
        return []
    step.reads.check(rows, step.stage)
    costs = np.fromiter(seconds, float, len(rows))
    workers = engines.workers if costs.sum() > _SECONDS_TO_START_WORKERS else 1
    with progress_bar(step.stage, len(rows), step.unit) as bar:
        run = _Run(step, rows, workspace, engines.only_engines(workers=workers), bar.update)
        run.finish(costs)
    results = spool(run.results())
    step.writes.check(results, step.stage)
    return results


class _Run(Generic[Input, Output]):
    """Pipeline after pipeline, until each row has a result. Rows go by their numbers."""

    def __init__(
        self,
        step: Step[Input, Output],
        rows: Sequence[Input],
        workspace: Workspace,
        engines: Engines,
        advance: Callable[[int], object],
    ) -> None:
        self._step, self._rows, self._workspace, self._engines = step, rows, workspace, engines
        self._advance = advance
        self._parts: list[Path] = []
        self._places = np.full((len(rows), 2), _PENDING, np.int32)  # a part, and a row of it
        self._strikes: Counter[int] = Counter()  # deaths, by the row that was in hand
        self._deaths, self._has_worked = 0, False

    def finish(self, seconds: NDArray[np.float64]) -> None:
        while len(pending := np.flatnonzero(self._places[:, 0] == _PENDING)):
            # Suspects go last, each in a shard of its own and in turn, so that a death names one.
            fresh = np.setdiff1d(pending, list(self._strikes), assume_unique=True)
            if len(fresh):
                cuts = cut_evenly(seconds[fresh], self._engines.workers)
                self._attempt([fresh[cut] for cut in cuts], alone=False)
            else:
                self._attempt(list(pending[:, None]), alone=True)

    def results(self) -> Iterator[Output]:
        step = self._step

        @functools.lru_cache(maxsize=2)
        def part(number: int) -> list[Output]:
            return step.writes.read_part(self._parts[number], step.stage)

        for row, (number, place) in enumerate(self._places):
            if number == _CRASHED and step.dropped:
                yield step.dropped(self._rows[row], CRASHED)
            else:
                yield part(number)[place]

    def _attempt(self, numbers: Sequence[NDArray[Any]], *, alone: bool) -> None:
        step, work, death = self._step, self._workspace, None
        folder, run = work.folder(step.reads), secrets.token_hex(4)
        shards = {f"{run}-{n:06}.parquet": own for n, own in enumerate(numbers)}
        traced = not is_remote(folder) or self._deaths > 0  # in a bucket, a note costs a request
        arguments = (step, [folder / n for n in shards], work.root, self._engines, traced, alone)
        try:
            for name, own in shards.items():
                step.reads.write_part(folder / name, (self._rows[i] for i in own), step.stage)
            for name in run_in_child(
                "voxveil.pipelines.pipeline:run", arguments, work.log(step.stage)
            ):
                self._advance(len(shards[name]))
        except ChildDiedError as error:
            death = error
            begun = {name: last_row_begun(folder / name) for name in self._collect(shards)}
        finally:
            remove(folder)
        if death and begun:
            self._has_worked |= bool(self._parts) or any(begun.values())
            self._blame(
                [shards[name][row] for name, row in begun.items() if row is not None], death
            )
        elif not death and (lost := self._collect(shards)):  # a runner's word is not enough
            raise VoxveilError(f"Stage {step.stage}: {len(lost)} shards gave no result.")

    def _collect(self, shards: dict[str, NDArray[Any]]) -> list[str]:
        """Notes where the results lie, and gives the shards that have none."""
        folder = self._workspace.folder(self._step.writes)
        finished = set(files_under(folder, missing_ok=True))
        for name in finished.intersection(shards):
            self._places[shards[name], 0] = len(self._parts)
            self._places[shards[name], 1] = np.arange(len(shards[name]))
            self._parts.append(folder / name)
        return [name for name in shards if name not in finished]

    def _blame(self, in_hand: list[int], death: ChildDiedError) -> None:
        self._strikes.update(in_hand or [_BETWEEN_ROWS])
        self._deaths += 1
        guilty = [row for row in in_hand if self._strikes[row] >= ATTEMPTS]
        if (
            self._strikes[_BETWEEN_ROWS] >= ATTEMPTS
            or (self._deaths > _MOST_FRUITLESS_DEATHS and not self._has_worked)
            or (guilty and not self._step.dropped)
        ):
            raise death
        log.warning("A worker died. Trying its unfinished clips again.")
        self._places[guilty] = _CRASHED
        self._advance(len(guilty))
