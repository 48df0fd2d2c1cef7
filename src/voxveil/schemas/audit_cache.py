"""What the audit's Beam stages are asked, and what they answer.

A request's key is a fingerprint of all that decides its answer, so no answer is worked out twice.
Audio is named by its content.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from voxveil.schemas.rules import INNER_PATH, between
from voxveil.schemas.table import Table
from voxveil.schemas.tables import Id, Language, UniqueId

CACHE = "audit-cache"

Audio = Annotated[str, INNER_PATH]
Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class CheckRequest:
    key: UniqueId
    source_path: Id
    treated_path: Id


@dataclass(frozen=True, slots=True)
class Check:
    key: Id
    fault: Literal["unusable", "untreated"] | None


@dataclass(frozen=True, slots=True)
class PassageRequest:
    key: UniqueId
    source_path: Id
    treated_path: Id
    part: Annotated[int, between(0, 1000)]
    parts: Annotated[int, between(1, 1000)]


@dataclass(frozen=True, slots=True)
class Passage:
    key: Id
    clean: Audio
    released: Audio
    whole: bool


@dataclass(frozen=True, slots=True)
class RedrawRequest:
    key: UniqueId
    source_path: Id
    clean: Audio
    part: Annotated[int, between(0, 1000)]
    parts: Annotated[int, between(1, 1000)]
    language: Language
    text: str | None


@dataclass(frozen=True, slots=True)
class RedrawnPassage:
    key: Id
    audio: Annotated[str | None, INNER_PATH]  # null if the method dropped the part


@dataclass(frozen=True, slots=True)
class PurifierRequest:
    key: UniqueId
    clean: list[str]
    released: list[str]


@dataclass(frozen=True, slots=True)
class TrainedPurifier:
    key: Id
    path: Annotated[str, INNER_PATH]


@dataclass(frozen=True, slots=True)
class AttackRequest:
    key: UniqueId
    attack: Id
    targets: list[str]
    others: list[str]
    originals: list[str]
    purifiers: list[str]


@dataclass(frozen=True, slots=True)
class Attacked:
    key: Id
    audio: list[str]


@dataclass(frozen=True, slots=True)
class CloneRequest:
    key: UniqueId
    reference: Audio
    reference_text: str
    text: Id


@dataclass(frozen=True, slots=True)
class Clone:
    key: Id
    audio: Annotated[str | None, INNER_PATH]
    error: str | None


@dataclass(frozen=True, slots=True)
class EmbeddingRequest:
    key: UniqueId
    verifier: Id
    audio: Audio


@dataclass(frozen=True, slots=True)
class Embedding:
    key: Id
    vector: list[float]


@dataclass(frozen=True, slots=True)
class HearingRequest:
    key: UniqueId
    original: Audio
    audio: Audio
    language: Language
    transcribe: bool


@dataclass(frozen=True, slots=True)
class Hearing:
    key: Id
    heard: str | None
    stoi: Annotated[float | None, between(-1, 1.001)]
    snr: Annotated[float | None, between(-100, 100)]
    mos: Annotated[float, between(1, 5)]


def _table(name: str, row: type[Row]) -> Table[Row]:
    return Table(name, row, may_be_empty=True, under=CACHE)


CHECK_REQUESTS = _table("check_requests", CheckRequest)
CHECKS = _table("checks", Check)
PASSAGE_REQUESTS = _table("passage_requests", PassageRequest)
PASSAGES = _table("passages", Passage)
REDRAW_REQUESTS = _table("redraw_requests", RedrawRequest)
REDRAWN_PASSAGES = _table("redrawn_passages", RedrawnPassage)
PURIFIER_REQUESTS = _table("purifier_requests", PurifierRequest)
PURIFIERS = _table("purifiers", TrainedPurifier)
ATTACK_REQUESTS = _table("attack_requests", AttackRequest)
ATTACKED = _table("attacked", Attacked)
CLONE_REQUESTS = _table("clone_requests", CloneRequest)
CLONES = _table("clones", Clone)
EMBEDDING_REQUESTS = _table("embedding_requests", EmbeddingRequest)
EMBEDDINGS = _table("embeddings", Embedding)
HEARING_REQUESTS = _table("hearing_requests", HearingRequest)
HEARINGS = _table("hearings", Hearing)
