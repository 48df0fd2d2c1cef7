"""What a release says about itself. It holds aggregates only."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from voxveil.methods import METHODS, get_clip_method

FORMAT = 1
DESCRIPTION_FILE = "release.json"

UNAUDITED = "The audit was skipped, so nothing shows that the protection holds."
REFUSED_BEFORE = "The last audit of this corpus, under these or other settings, REFUSED it."
COMPACT_MODELS = (
    "It was trained against the compact verifiers alone. They are for trying voxveil out: "
    "stronger verifiers still recognise these speakers."
)
_COMPACT_VERIFIERS = {"ge2e", "whisper-stats", "wav2vec2-stats"}
# What a field means that a release was made without.
_ABSENT: dict[str, Any] = {
    "other_models": [],
    "linked": True,
    "words_replaced": None,
    "withdrawn": 0,
    "kept_columns": [],
    "singles_out": False,
    "licence": None,
    "credit": None,
}


@dataclass(frozen=True)
class WordsReplaced:
    listed: bool  # whether there was a list of keywords
    kinds: list[str]  # those of --redact
    replacement: str
    spotter: str
    words: int
    clips: int

    def __str__(self) -> str:
        what = ", ".join(["a private list"] * self.listed + self.kinds)
        return f"{self.words} in {self.clips} clips, each by a {self.replacement} ({what})"


@dataclass(frozen=True)
class Description:
    key_id: str
    layout: str
    languages: list[str]
    method: str
    settings: dict[str, Any]
    surrogates: list[dict[str, str]]
    other_models: list[dict[str, str]]
    linked: bool  # whether one speaker's clips share a label
    found: int
    released: int
    dropped: int
    replaced: int | None  # None where the earlier release came from another work folder
    speakers: int
    hours: float
    audit: dict[str, Any] | None  # the audit's summary, unless it was skipped
    refused_before: bool
    words_replaced: WordsReplaced | None
    withdrawn: int
    kept_columns: list[str]
    singles_out: bool  # whether the kept columns give some speaker values of their own
    licence: str | None  # the source's, as the publisher states it
    credit: str | None

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        """From a release.json of any version."""
        given = {**_ABSENT, **fields}
        if words := given["words_replaced"]:
            given["words_replaced"] = WordsReplaced(**words)
        return cls(**{field.name: given[field.name] for field in dataclasses.fields(cls)})

    @property
    def warnings(self) -> list[str]:
        notes = [] if self.audit else [f"UNAUDITED. {UNAUDITED}"]
        if self.refused_before:
            notes.append(REFUSED_BEFORE)
        notes.append((get_clip_method(self.method, self.settings) or METHODS[self.method]).limits)
        if self.surrogates and all(
            m["architecture"] in _COMPACT_VERIFIERS for m in self.surrogates
        ):
            notes.append(COMPACT_MODELS)
        if not self.linked:
            notes.append(
                "Clips that join or leave the release together, or alone have their language, can "
                "be taken for one speaker's."
            )
        if self.singles_out:
            notes.append(
                f"The columns that were kept ({', '.join(self.kept_columns)}) single out some "
                "speakers: they tie those speakers' clips together, and may tell who they are."
            )
        if self.words_replaced:
            notes.append(
                "Some words were replaced, so not every sentence is what its speaker said. A "
                "replacement can often be noticed, and its word guessed from the rest. A word that "
                "no transcript has and no model heard is still there."
            )
        if self.replaced != 0:
            notes.append(
                f"{self.replaced or 'Some'} clips replace differently treated copies that were "
                "published before (--replace). Whoever holds both can average them towards the "
                "original."
            )
        return notes


def singles_out(clips: Iterable[tuple[str | None, Mapping[str, str]]]) -> bool:
    """Whether some combination of kept values is one speaker's alone, given each clip's of both."""
    holders: dict[tuple[str, ...], set[str | None]] = defaultdict(set)
    for speaker, own in clips:
        traits = tuple(own[name].strip().lower() for name in sorted(own) if "votes" not in name)
        if any(traits) and len(holders[traits]) < 2:
            holders[traits].add(speaker)
    return any(len(speakers) == 1 for speakers in holders.values())
