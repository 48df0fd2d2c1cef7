"""One page across the trials of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from voxveil.attacks import ATTACKS, UNATTACKED
from voxveil.audit.figures import EVERYONE
from voxveil.audit.report import charts
from voxveil.audit.report.page import render
from voxveil.audit.settings import Gates
from voxveil.schemas.audit_tables import Figure


@dataclass(frozen=True)
class Trial:
    """The headline figures of one audit, each by the least favourable judge."""

    name: str
    report: str
    passed: bool
    acceptance: float | None
    attacked_acceptance: float | None
    surrogate_acceptance: float | None
    spr: float | None
    dpr: float | None
    eer: float | None
    stoi: float | None
    mos: float | None
    wer: float | None
    clean_wer: float | None
    reduced_acceptance: float | None  # after the search for an inverse warp
    identified: dict[int, float]  # by the number of candidates, with original speech enrolled

    @classmethod
    def of(cls, name: str, report: str, summary: dict[str, Any], figures: Sequence[Figure]) -> Self:
        judges = summary["fit_judges"]
        surrogates = [model["name"] for model in summary["models"]["surrogates"]]

        def values(measure: str, by: Any = None, attacks: Any = (UNATTACKED,)) -> list[float]:
            return [
                row.value
                for row in figures
                if (row.measure, row.group) == (measure, EVERYONE)
                and row.attack in attacks
                and (by is None or row.judge in by)
                and row.value is not None
            ]

        def highest(*names: Any) -> float | None:
            return max(values(*names), default=None)

        def lowest(*names: Any) -> float | None:
            return min(values(*names), default=None)

        identified: dict[int, float] = {}
        for row in figures:
            stem, _, count = row.measure.rpartition("_")
            wanted = (stem, row.attack, row.attacker) == ("identification", UNATTACKED, "original")
            if wanted and row.judge in judges:
                identified[int(count)] = max(identified.get(int(count), 0), row.value or 0)
        return cls(
            name,
            report,
            summary["passed"],
            acceptance=highest("acceptance", judges),
            attacked_acceptance=highest("acceptance", judges, ATTACKS),
            surrogate_acceptance=highest("acceptance", surrogates),
            spr=lowest("spr", judges),
            dpr=lowest("dpr", judges),
            eer=lowest("eer", judges),
            stoi=lowest("stoi"),
            mos=lowest("mos"),
            wer=lowest("wer"),
            clean_wer=lowest("wer", None, ("clean",)),
            reduced_acceptance=highest("acceptance", judges, ("warp_search",)),
            identified=identified,
        )


def render_comparison(trials: Sequence[Trial]) -> str:
    series = {
        label: [
            (trial.stoi, accepted, str(number))
            for number, trial in enumerate(trials, start=1)
            if trial.stoi is not None and (accepted := getattr(trial, column)) is not None
        ]
        for label, column in (
            ("released", "acceptance"),
            ("after the worst attack", "attacked_acceptance"),
        )
    }
    chart = charts.privacy_against_utility(series, Gates().min_stoi, Gates().max_acceptance)
    return render("comparison.html", trials=trials, chart=chart)
