"""The limits that a release must keep. What could not be measured never keeps one."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from voxveil.attacks import ATTACKS, CLEAN, UNATTACKED
from voxveil.audit.evidence import Evidence
from voxveil.audit.figures import EVERYONE, Figures
from voxveil.audit.privacy import LEAST_CLEAN_ACCEPTANCE, Standing
from voxveil.schemas.audit_tables import Figure

MOST_CLONER_ERRORS = 0.1
MOST_CLEAN_WORD_ERRORS = 0.5
ATTACKERS = ("original", "treated", "trained")

Bound = Literal["at most", "at least"]
_ROUNDING = 1e-9
_MAX_MOS = 5.0


@dataclass(frozen=True)
class Gate:
    measure: str
    judge: str | None
    attack: str
    cloner: str | None
    attacker: str | None
    value: float | None
    lower: float | None
    upper: float | None
    bound: Bound
    limit: float
    passed: bool


def _gate(figure: Figure, bound: Bound, limit: float) -> Gate:
    sign = 1 if bound == "at most" else -1
    passed = figure.value is not None and sign * (figure.value - limit) <= _ROUNDING
    fields = dataclasses.asdict(figure)
    del fields["group"], fields["trials"]
    return Gate(**fields, bound=bound, limit=limit, passed=passed)


def _count(measure: str, count: int, judge: str | None = None) -> Figure:
    return Figure(measure, judge, UNATTACKED, None, None, EVERYONE, count, None, None, count)


def is_informative(figures: Figures, judge: str, cloner: str) -> bool:
    """Whether the judge accepts enough clones of clean speech for a rejection to mean anything."""
    clean = figures.one("clone_acceptance", CLEAN, judge=judge, cloner=cloner)
    return (clean.value or 0) >= LEAST_CLEAN_ACCEPTANCE


def apply_gates(evidence: Evidence, figures: Figures, standings: Sequence[Standing]) -> list[Gate]:
    """One gate per judge, so the least favourable judge decides."""
    judges = [standing.name for standing in standings if standing.judge and standing.fit]
    faults = list(evidence.faults.values())
    gates = [
        _gate(_count("untreated_clips", faults.count("untreated")), "at most", 0),
        _gate(_count("unusable_clips", faults.count("unusable")), "at most", 0),
        _gate(_count("fit_judges", len(judges)), "at least", 1),
    ]
    gates += [
        _gate(_count("failed_judge", 1, standing.name), "at most", 0)
        for standing in standings
        if standing.judge and standing.failed
    ]
    gates += [_gate(row, "at most", MOST_CLONER_ERRORS) for row in figures.find("cloner_errors")]
    privacy = _against_cloning if evidence.goal == "protect" else _against_linking
    for judge in judges:
        gates += privacy(evidence, figures, judge)
    if evidence.goal == "protect":
        gates.append(_build_quality_gate(evidence, figures))
    return [*gates, _on_words(evidence, figures)]


def _build_quality_gate(evidence: Evidence, figures: Figures) -> Gate:
    """Gate on STOI, or on predicted MOS for a synthesized voice, which STOI cannot judge."""
    limits = evidence.settings.gates
    if not evidence.is_synthesized:
        stoi = _if_on_most_clips(figures.one("stoi", UNATTACKED), figures)
        return _gate(stoi, "at least", limits.min_stoi)
    clean_mos = figures.one("mos", CLEAN).value
    limit = _MAX_MOS if clean_mos is None else clean_mos - limits.max_mos_loss
    return _gate(figures.one("mos", UNATTACKED), "at least", limit)


def _against_cloning(evidence: Evidence, figures: Figures, judge: str) -> Iterator[Gate]:
    limits = evidence.settings.gates
    cloners = [c.name for c in evidence.models.cloners if is_informative(figures, judge, c.name)]
    for attack in (UNATTACKED, *ATTACKS):
        limit = limits.max_acceptance if attack == UNATTACKED else limits.max_attacked_acceptance
        for measure in ("acceptance", "pooled_acceptance"):
            yield _gate(figures.one(measure, attack, judge=judge), "at most", limit)
        for cloner in cloners:
            figure = figures.one("clone_acceptance", attack, judge=judge, cloner=cloner)
            yield _gate(figure, "at most", limit)


def _against_linking(evidence: Evidence, figures: Figures, judge: str) -> Iterator[Gate]:
    limits = evidence.settings.gates
    for attack in (UNATTACKED, *(name for name, known in ATTACKS.items() if not known.informed)):
        for attacker in ATTACKERS:
            figure = figures.one("eer", attack, judge=judge, attacker=attacker)
            yield _gate(figure, "at least", limits.min_eer)
        for measure in ("pooled_eer", "linked_eer") if evidence.linked else ("pooled_eer",):
            figure = figures.one(measure, attack, judge=judge, attacker="trained")
            yield _gate(figure, "at least", limits.min_pooled_eer)


def _if_on_most_clips(figure: Figure, figures: Figures) -> Figure:
    """A figure from under half of the sample's clips counts as not measured."""
    enough = 2 * figure.trials >= figures.one("mos", CLEAN).trials
    return figure if enough else dataclasses.replace(figure, value=None, lower=None, upper=None)


def _on_words(evidence: Evidence, figures: Figures) -> Gate:
    """Against the transcripts, or else against what is heard in the original."""
    limits, protecting = evidence.settings.gates, evidence.goal == "protect"
    clean = _if_on_most_clips(figures.one("wer", CLEAN), figures)
    # Where even clean speech is mostly misheard, a limit above that would let noise through.
    if clean.value is None or clean.value > MOST_CLEAN_WORD_ERRORS:
        limit = limits.max_word_drift if protecting else limits.max_sanitized_word_drift
        return _gate(figures.one("word_drift", UNATTACKED), "at most", limit)
    factor = 1 if protecting else limits.max_word_error_factor
    limit = factor * clean.value + limits.max_added_word_errors
    return _gate(figures.one("wer", UNATTACKED), "at most", limit)
