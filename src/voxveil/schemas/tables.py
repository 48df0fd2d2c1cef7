"""The tables of a job and of its release. docs/tables.md says what the columns mean."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from voxveil.audio import MAX_SECONDS, MIN_SECONDS
from voxveil.audio.sources import Span, split_source
from voxveil.schemas.rules import (
    INNER_PATH,
    NOT_BLANK,
    SHA256,
    UNIQUE,
    absent,
    between,
    matches,
    required,
)
from voxveil.schemas.table import Table

LANGUAGE_TAG = r"^[a-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2}$"
WITHDRAWN = "withdrawn"  # the manifest's reason for such a clip
VOICE_SEPARATOR = ".clip-"  # in a transform id, it follows the path of a stored pseudo-voice

_DURATION = between(MIN_SECONDS, MAX_SECONDS)
_OK, _DROPPED, _RELEASED = (("status", value) for value in ("ok", "dropped", "released"))

Id = Annotated[str, NOT_BLANK]
UniqueId = Annotated[str, NOT_BLANK, UNIQUE]
Language = Annotated[str, matches(LANGUAGE_TAG, "a language tag")]
Reason = Annotated[str | None, required(_DROPPED)]
Sex = Literal["female", "male"]


@dataclass(frozen=True, slots=True)
class SourceFile:
    source_path: UniqueId
    stamp: Id


@dataclass(frozen=True, slots=True)
class Probe:
    source_path: Id
    stamp: Id
    sha256: Annotated[str | None, SHA256, required(_OK)]
    duration_s: Annotated[float | None, _DURATION, required(_OK)]
    status: Literal["ok", "dropped"]
    reason: Reason


@dataclass(frozen=True, slots=True)
class Clip:
    utterance_id: UniqueId
    speaker_id: Id
    session_id: str | None
    source_path: Id
    text: str | None
    language: Language
    sex: Sex | None
    splits: list[str]
    sha256: Annotated[str | None, SHA256, required(_OK)]
    duration_s: Annotated[float | None, _DURATION, required(_OK)]
    status: Literal["ok", "dropped"]
    reason: Reason
    # Since format 2: where in its file the clip lies, unless it is the whole.
    start_s: Annotated[float | None, between(0, 1e9)] = None
    end_s: Annotated[float | None, between(0, 1e9)] = None
    channel: Annotated[int | None, between(0, 1e9)] = None

    @property
    def span(self) -> Span:
        return Span(self.start_s or 0.0, self.end_s, self.channel)

    @property
    def source(self) -> str:
        return self.span.of(self.source_path)


@dataclass(frozen=True, slots=True)
class Recording:
    source_path: Id
    sha256: Annotated[str, SHA256]


@dataclass(frozen=True, slots=True)
class Segment:
    """The position of a clip that is not its whole file. `sha256` is the manifest's."""

    sha256: Annotated[str, SHA256, UNIQUE]
    source_path: Id
    recording_sha256: Annotated[str | None, SHA256]
    start_s: Annotated[float, between(0, 1e9)]
    end_s: Annotated[float | None, between(0, 1e9)]
    channel: Annotated[int | None, between(0, 1e9)]
    duration_s: Annotated[float | None, _DURATION]

    @classmethod
    def from_source(
        cls, source: str, sha256: str, duration_s: float | None, recording_sha256: str | None = None
    ) -> Self:
        path, span = split_source(source)
        return cls(
            sha256, str(path), recording_sha256, span.start, span.end, span.channel, duration_s
        )

    @property
    def span(self) -> Span:
        return Span(self.start_s, self.end_s, self.channel)

    @property
    def source(self) -> str:
        return self.span.of(self.source_path)


@dataclass(frozen=True, slots=True)
class MutedCopy:
    """A treated file in which the overlap with a withdrawn turn was set to zero."""

    sha256: Annotated[str, SHA256, UNIQUE]
    unmuted_sha256: Annotated[str, SHA256]


@dataclass(frozen=True, slots=True)
class Speaker:
    speaker_id: UniqueId
    perturbation: Annotated[str | None, INNER_PATH, required(_OK)]
    trained_on: list[str]
    held_out_similarity: Annotated[float | None, between(-1, 1)]
    status: Literal["ok", "dropped"]
    reason: Reason


@dataclass(frozen=True, slots=True)
class Treatment:
    staged_path: Annotated[str, INNER_PATH, UNIQUE]
    source_path: Id
    source_sha256: Annotated[str, SHA256]
    perturbation: Annotated[str, INNER_PATH]


@dataclass(frozen=True, slots=True)
class Sanitization:
    staged_path: Annotated[str, INNER_PATH, UNIQUE]
    source_path: Id
    source_sha256: Annotated[str, SHA256]
    language: Language
    text: str | None
    sex: Sex | None
    # The speaker whose clips share a pseudo-voice, if they do, and its file, if it is stored.
    voice_owner: str | None
    voice_path: Annotated[str | None, INNER_PATH]


@dataclass(frozen=True, slots=True)
class StagedClip:
    staged_path: Annotated[str, INNER_PATH]
    sha256: Annotated[str | None, SHA256, required(_OK)]
    duration_s: Annotated[float | None, _DURATION, required(_OK)]
    compute_s: Annotated[float, between(0, 1e6)]
    status: Literal["ok", "dropped"]
    reason: Reason


@dataclass(frozen=True, slots=True)
class Owner:
    """Whose audio is staged and not yet in the ledger."""

    staged_path: Annotated[str, INNER_PATH]
    utterance_id: Id
    speaker_id: Id
    source_sha256: Annotated[str, SHA256]


@dataclass(frozen=True, slots=True)
class Pseudonym:
    form: Id
    source: Id
    pseudonym: UniqueId


@dataclass(frozen=True, slots=True)
class PublishedCopy:
    utterance_id: Id
    source_sha256: Annotated[str, SHA256]
    perturbation: Annotated[str, INNER_PATH]
    sha256: Annotated[str, SHA256]
    superseded: bool = False
    # Since format 2.
    speaker_id: str | None = None
    released_path: Annotated[str | None, INNER_PATH] = None

    @property
    def stored_path(self) -> str:
        """The file of the perturbation or pseudo-voice that made this copy, if one did."""
        return self.perturbation.partition(VOICE_SEPARATOR)[0]


@dataclass(frozen=True, slots=True)
class LedgerEntry:
    utterance_id: UniqueId
    speaker_id: Id
    source_path: Id
    status: Literal["released", "dropped", "withdrawn"]
    reason: Reason
    released_path: Annotated[str | None, INNER_PATH, UNIQUE, required(_RELEASED), absent(_DROPPED)]
    released_text: str | None
    staged_path: Annotated[str | None, INNER_PATH, required(_RELEASED)]


@dataclass(frozen=True, slots=True)
class ReleasedClip:
    """The allow-list: nothing else about a clip reaches a release."""

    utterance_id: UniqueId
    speaker_id: Id
    path: Annotated[str, INNER_PATH, UNIQUE]
    text: str | None
    language: Language
    splits: list[str]
    duration_s: Annotated[float, _DURATION]
    sha256: Annotated[str, SHA256]


SOURCE_FILES = Table("source_files", SourceFile)
PROBES = Table("probes", Probe, may_be_empty=True)
MANIFEST = Table("manifest", Clip, version=2)
RECORDINGS = Table("recordings", Recording)
SEGMENTS = Table("segments", Segment)
MUTED_COPIES = Table("muted_copies", MutedCopy)
SPEAKERS = Table("speakers", Speaker, may_be_empty=True)
TREATMENTS = Table("treatments", Treatment)
SANITIZATIONS = Table("sanitizations", Sanitization)
STAGED = Table("staged", StagedClip, may_be_empty=True)
OWNERS = Table("owners", Owner, may_be_empty=True)
PSEUDONYMS = Table("pseudonyms", Pseudonym)
PUBLISHED = Table("published", PublishedCopy, version=2)
LEDGER = Table("ledger", LedgerEntry)
RELEASE_MANIFEST = Table("release_manifest", ReleasedClip, may_be_empty=True)
