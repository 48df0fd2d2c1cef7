"""All that an audit's stages gathered, ready to be judged."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from voxveil.audit.sample import Part
from voxveil.audit.settings import AuditSettings, Goal
from voxveil.audit.statistics import Flags, Floats, Labels
from voxveil.models.model import Weights
from voxveil.schemas.audit_cache import Clone
from voxveil.schemas.audit_tables import Utility


@dataclass(frozen=True)
class AuditModels:
    judges: tuple[Weights, ...]
    surrogates: tuple[Weights, ...]  # scored for the report; no gate rests on them
    cloners: tuple[Weights, ...]
    recogniser: Weights
    quality: Weights

    @property
    def verifiers(self) -> tuple[Weights, ...]:
        return self.judges + self.surrogates


@dataclass
class Evidence:
    goal: Goal
    settings: AuditSettings
    models: AuditModels
    clips_checked: int
    speakers_found: int
    faults: dict[str, str]  # by utterance id, over the whole corpus
    real_time_coefficient: float | None
    parts: list[Part]
    linked: bool = False  # a sanitized release whose labels tie one speaker's clips together
    is_synthesized: bool = False  # in a new voice, which STOI cannot judge
    redrawn_count: int = 0  # parts that were synthesized again, each in its own pseudo-voice
    # By condition: audio for each attacked part. Released speech has it for every part.
    audio: dict[str, list[str]] = field(default_factory=dict)
    clones: dict[tuple[str, str], list[Clone]] = field(default_factory=dict)  # cloner, condition
    vectors: dict[tuple[str, str], Floats] = field(default_factory=dict)  # verifier, audio
    utility: list[Utility] = field(default_factory=list)
    pitch_correlations: dict[str, float | None] = field(default_factory=dict)  # by utterance id
    # By utterance id: what was heard in released speech, with its keywords put back.
    restored: dict[str, str] = field(default_factory=dict)
    heard_seconds: float = 0  # of a released part, on average, by a verifier

    @cached_property
    def speaker_ids(self) -> list[str]:
        return sorted({part.clip.speaker_id for part in self.parts})

    @cached_property
    def owners(self) -> Labels:
        """The speaker of each part, as an index."""
        return np.searchsorted(self.speaker_ids, [part.clip.speaker_id for part in self.parts])

    @cached_property
    def is_attacked(self) -> Flags:
        return np.array([part.attacked for part in self.parts])

    @cached_property
    def attacked_parts(self) -> list[Part]:
        return [part for part in self.parts if part.attacked]

    def only_attacked(self, condition: str) -> list[str]:
        audio = self.audio[condition]
        if len(audio) == len(self.attacked_parts):
            return audio
        return [name for name, part in zip(audio, self.parts, strict=True) if part.attacked]

    def embeddings(self, verifier: str, audio: Sequence[str | None]) -> Floats:
        """A row for each clip. That of a clone which failed is NaN."""
        blank = np.full_like(self.vectors[verifier, self.audio["clean"][0]], np.nan)
        return np.stack([self.vectors[verifier, name] if name else blank for name in audio])
