"""Progress on stderr, shown when the `voxveil` logger is at INFO, and how long each stage took."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

log = logging.getLogger(__name__)

BARS = ContextVar("whether a terminal gets bars", default=True)
TIMINGS: ContextVar[list[dict[str, Any]] | None] = ContextVar(
    "where stages are noted", default=None
)

_FORMAT = "{desc:<9} {percentage:3.0f}% |{bar:20}| {n}/{total} {unit}, {elapsed}, {remaining} left"


class _Lines:
    """A log gets a line for each redraw, where a terminal gets carriage returns."""

    def __init__(self, stage: str) -> None:
        self._stage = stage

    def write(self, text: str) -> None:
        if text.strip():
            log.info("%s", text.strip(), extra={"stage": self._stage})

    def flush(self) -> None:
        pass


@contextlib.contextmanager
def progress_bar(stage: str, total: int, unit: str) -> Iterator["tqdm[Any]"]:
    terminal, start = BARS.get() and sys.stderr.isatty(), time.monotonic()
    with tqdm(
        desc=stage,
        total=total,
        unit=unit,
        file=sys.stderr if terminal else _Lines(stage),
        bar_format=_FORMAT,
        smoothing=0,  # workers finish in bursts, so only the overall pace predicts anything
        miniters=1,
        mininterval=0.2 if terminal else 10,
        disable=not log.isEnabledFor(logging.INFO),
    ) as bar:
        yield bar
    if (timings := TIMINGS.get()) is not None:
        seconds = round(time.monotonic() - start, 2)
        timings.append({"stage": stage, "count": total, "unit": unit, "seconds": seconds})
