"""The tables of keyword substitution. Those that hold keywords never leave the work folder."""

from dataclasses import dataclass, fields

from voxveil.schemas.audit_cache import CACHE
from voxveil.schemas.table import Table
from voxveil.schemas.tables import Id, Language, Sanitization, StagedClip, UniqueId


@dataclass(frozen=True)
class Changes:
    """What was replaced in one clip. The lists have an entry for each replacement."""

    text: str  # the transcript, or else what was heard, with the replacements in it
    places: list[int]  # in that text
    replacements: list[str]
    originals: list[str]
    starts_s: list[float]  # in the original audio
    ends_s: list[float]

    def logged(self, released_path: str, utterance_id: str, speaker_id: str) -> "Substitution":
        own = {field.name: getattr(self, field.name) for field in fields(Changes)}
        return Substitution(
            **own, released_path=released_path, utterance_id=utterance_id, speaker_id=speaker_id
        )


UNCHANGED = Changes("", [], [], [], [], [])


@dataclass(frozen=True)
class Substitution(Changes):
    released_path: UniqueId
    utterance_id: Id
    speaker_id: Id


@dataclass(frozen=True, slots=True)
class Redaction(Sanitization):
    speaker_id: Id


@dataclass(frozen=True)
class RedactedClip(Changes, StagedClip):
    search_version: int | None = None  # of the keyword search that it passed; since format 2


@dataclass(frozen=True, slots=True)
class LeakCheckRequest:
    """A published clip, to be searched again for keywords."""

    key: UniqueId
    source_path: Id
    staged_path: Id
    speaker_id: Id
    language: Language
    text: str | None
    redacted_text: str
    starts_s: list[float]  # of the replaced spans, in the original audio
    ends_s: list[float]


@dataclass(frozen=True, slots=True)
class LeakCheckResult:
    key: Id
    has_leak: bool


@dataclass(frozen=True, slots=True)
class SampleRequest:
    key: UniqueId
    source_path: Id
    speaker_id: Id
    language: Language
    text: str


@dataclass(frozen=True, slots=True)
class SpokenSamples:
    key: Id
    keywords: list[str]
    frames: list[int]
    features: list[float]  # of all of them, end to end


REDACTIONS = Table("redactions", Redaction)
REDACTED = Table("redacted", RedactedClip, version=2, may_be_empty=True)
SUBSTITUTIONS = Table("substitutions", Substitution, may_be_empty=True)
SAMPLE_REQUESTS = Table("sample_requests", SampleRequest)
SPOKEN_SAMPLES = Table("spoken_samples", SpokenSamples)
# A withdrawal empties the cache directory, and these with it.
LEAK_CHECK_REQUESTS = Table("keyword_check_requests", LeakCheckRequest, under=CACHE)
LEAK_CHECK_RESULTS = Table("keyword_checks", LeakCheckResult, under=CACHE)
