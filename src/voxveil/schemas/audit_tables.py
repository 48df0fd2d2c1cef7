"""The tables that an audit leaves for its readers. docs/tables.md says what the columns mean."""

from dataclasses import dataclass
from typing import Annotated

from voxveil.schemas.rules import between
from voxveil.schemas.table import Table
from voxveil.schemas.tables import Id, Language

AUDIT = "audit"

Count = Annotated[int, between(0, 1e12)]
Finite = Annotated[float | None, between(-1e6, 1e6)]


@dataclass(frozen=True, slots=True)
class Figure:
    measure: Id
    judge: str | None
    attack: Id
    cloner: str | None
    attacker: str | None
    group: Id
    value: Finite  # null if it could not be measured
    lower: Finite
    upper: Finite
    trials: Count


@dataclass(frozen=True, slots=True)
class SpeakerFigure:
    speaker_id: Id
    measure: Id
    judge: str | None
    attack: Id
    cloner: str | None
    value: Finite


@dataclass(frozen=True, slots=True)
class Score:
    judge: Id
    attack: Id
    cloner: str | None
    utterance_id: Id
    part: Count
    enrolled_speaker_id: Id
    same_speaker: bool
    score: Annotated[float | None, between(-1.001, 1.001)]
    error: str | None


@dataclass(frozen=True, slots=True)
class Utility:
    utterance_id: Id
    speaker_id: Id
    language: Language
    attack: Id
    text: str | None
    heard: str | None
    stoi: Finite
    snr: Finite
    mos: Annotated[float, between(1, 5)]


FIGURES = Table("figures", Figure, under=AUDIT)
SPEAKER_FIGURES = Table("speaker_figures", SpeakerFigure, may_be_empty=True, under=AUDIT)
SCORES = Table("scores", Score, may_be_empty=True, under=AUDIT)
UTILITY = Table("utility", Utility, under=AUDIT)
