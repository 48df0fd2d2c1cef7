"""Collecting figures: for the whole sample, for each sex and language, and for each speaker."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from voxveil.audit.statistics import Estimate, ratio
from voxveil.schemas.audit_tables import Figure, SpeakerFigure
from voxveil.schemas.tables import Clip

EVERYONE = "all"


class Figures:
    def __init__(self) -> None:
        self.rows: list[Figure] = []
        self.by_speaker: list[SpeakerFigure] = []

    def add(
        self,
        measure: str,
        attack: str,
        estimate: Estimate,
        *,
        judge: str | None = None,
        cloner: str | None = None,
        attacker: str | None = None,
        group: str = EVERYONE,
    ) -> None:
        names = (measure, judge, attack, cloner, attacker, group)
        self.rows.append(Figure(*names, *dataclasses.astuple(estimate)))

    def add_ratio(
        self,
        measure: str,
        attack: str,
        clips: Sequence[Clip],
        totals: ArrayLike,
        counts: ArrayLike = 1,
        *,
        judge: str | None = None,
        cloner: str | None = None,
    ) -> None:
        """A mean or a rate over trials, one from each of `clips`. Any that count 0 is left out."""
        counts = np.broadcast_to(np.asarray(counts, float), len(clips))
        totals = np.where(counts > 0, np.asarray(totals, float), 0)
        names, speakers = np.unique([clip.speaker_id for clip in clips], return_inverse=True)
        for group, members in groups(clips).items():
            estimate = ratio(totals, counts * members, speakers)
            self.add(measure, attack, estimate, judge=judge, cloner=cloner, group=group)
        sums = (np.bincount(speakers, totals), np.bincount(speakers, counts))
        self.by_speaker += [
            SpeakerFigure(str(name), measure, judge, attack, cloner, total / count)
            for name, total, count in zip(names, *sums, strict=True)
            if count
        ]

    def find(self, measure: str, group: str = EVERYONE, **names: str | None) -> list[Figure]:
        return [
            row
            for row in self.rows
            if (row.measure, row.group) == (measure, group)
            and all(getattr(row, column) == name for column, name in names.items())
        ]

    def one(self, measure: str, attack: str, **names: Any) -> Figure:
        """The figure, or a blank one if it was never measured."""
        blank = Figure(measure, None, attack, None, None, EVERYONE, None, None, None, 0)
        found = self.find(measure, attack=attack, **names)
        return found[0] if found else dataclasses.replace(blank, **names)


def groups(clips: Sequence[Clip]) -> dict[str, Any]:
    """Which clips each group holds."""
    members = {EVERYONE: np.ones(len(clips), bool)}
    for trait in ("sex", "language"):
        values = np.array([getattr(clip, trait) or "" for clip in clips])
        members |= {f"{trait}: {value}": values == value for value in sorted(set(values) - {""})}
    return members
