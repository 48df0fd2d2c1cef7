"""What a corpus layout provides, and the reading that layouts share."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import IO, Protocol

from voxveil.audio.sources import WHOLE, Span
from voxveil.buckets import as_path
from voxveil.corpora.unicode_forms import UnicodeIndex
from voxveil.errors import InputError
from voxveil.schemas.tables import LANGUAGE_TAG, RELEASE_MANIFEST, Clip, ReleasedClip, Sex
from voxveil.spools import Index, T
from voxveil.storage import is_file
from voxveil.text_files import text_lines

Details = Mapping[str, str]  # the cells that --keep-columns asks for, by column
Cells = Sequence[str | float]

NO_DETAILS: Details = MappingProxyType({})

_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female", "female_feminine", "woman"), "female"),
    **dict.fromkeys(("m", "male", "male_masculine", "man"), "male"),
}
AUDIO_SUFFIXES = frozenset(
    {
        *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".sph"),
        *(".m4a", ".aac", ".mp4", ".webm", ".wma", ".amr", ".3gp"),
    }
)

_SPLIT_WORD = r"(train|dev|test|eval|val|valid|validation|validated|invalidated|other)"
_USUAL_SPLIT = re.compile(rf"{_SPLIT_WORD}([-_](clean|other|small|\d{{1,3}}))*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Listed:
    """A clip as its corpus describes it, before anything is decoded."""

    utterance_id: str
    speaker_id: str
    file: str  # not a Path, which costs more to spool than all the rest
    text: str | None = None
    session_id: str | None = None
    language: str | None = None
    sex: Sex | None = None
    splits: tuple[str, ...] = ()
    span: Span = WHOLE
    details: Details | None = None
    is_reported: bool = False  # the corpus flags it as unfit for release
    has_rejected_transcript: bool = False  # its sidecar is not a regular file of the corpus

    @property
    def path(self) -> Path:
        return as_path(self.file)

    @property
    def source(self) -> str:
        return self.span.of(self.file)


@dataclass(frozen=True, slots=True)
class Names:
    """What a clip is called in a release."""

    utterance_id: str
    speaker_id: str
    stem: str  # its path, less the suffix
    splits: list[str]


@dataclass(frozen=True)
class Listing:
    """A transcript or table of a release, cell by cell, so that each can be checked for leaks."""

    path: str
    rows: Iterable[Cells]  # they can be gone through once
    render: Callable[[Iterable[Cells], IO[bytes]], None]

    @classmethod
    def joined(
        cls, path: str, rows: Iterable[Cells], separator: str = " ", preamble: str = ""
    ) -> "Listing":
        def render(rows: Iterable[Cells], file: IO[bytes]) -> None:
            file.write(preamble.encode())
            file.writelines(f"{separator.join(map(str, row))}\n".encode() for row in rows)

        return cls(path, rows, render)


class Pseudonymiser(Protocol):
    def __call__(self, form: str, source: str) -> str:
        """A name for `source` in the given form, where each # is a digit and each % a hex one."""


class Layout(Protocol):
    """Each layout is a module with these."""

    @property
    def CONTAINER(self) -> str | None:
        """`flac` or `wav`, if its loaders look for one. None keeps WAV and makes the rest FLAC."""

    @property
    def WORDS(self) -> Collection[str]:
        """The allow-list: all that it writes itself, in paths and cells, in lower case."""

    def recognises(self, corpus: Path) -> bool: ...

    def list_clips(self, corpus: Path, kept: Sequence[str]) -> Iterable[Listed]:
        """With the details of those of the `kept` columns that it has."""

    def rename(self, clip: Clip, pseudonym: Pseudonymiser) -> Names: ...

    def listings(
        self, corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
    ) -> Iterable[Listing]:
        """Shaped like those of `corpus`, which may be an earlier release."""


def sex_of(text: str) -> Sex | None:
    return _SEXES.get(text.strip().lower())


def gender_details(sex: Sex | None, kept: Sequence[str]) -> Details | None:
    return {"gender": sex} if sex and "gender" in kept else None


def is_audio(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def is_release_table(path: Path) -> bool:
    """Return whether the table at `path` lies in a release, and so was written by voxveil."""
    manifest = path.parent / "manifest.parquet"
    return is_file(manifest) and RELEASE_MANIFEST.wrote(manifest)


def is_usual_split(name: str) -> bool:
    return bool(_USUAL_SPLIT.fullmatch(name))


def language_tag(text: str) -> str | None:
    """The text as a tag such as `fr` or `zh-CN`, if it is one."""
    language, *rest = re.split("[-_]", text.strip())
    tag = "-".join([language.lower(), *(part.upper() if len(part) == 2 else part for part in rest)])
    return tag if re.match(LANGUAGE_TAG, tag) else None


def released_splits(clip: Clip, pseudonym: Pseudonymiser) -> list[str]:
    """Splits keep their usual names. Any other name could be a person's or a place's."""
    return sorted(
        split if is_usual_split(split) else pseudonym("split-####", split) for split in clip.splits
    )


def read_transcripts(paths: Iterable[Path]) -> Index[str]:
    return read_by_id(paths, lambda text, where: text, "transcript")


def read_by_id(
    paths: Iterable[Path], read: Callable[[str, str], T], what: str = "line"
) -> Index[T]:
    """Lines of an id, white space and the rest. `read` takes the rest, and where it stands."""
    entries: Index[T] = UnicodeIndex()
    for path in paths:
        for number, line in text_lines(path):
            name, *rest = line.strip().split(maxsplit=1)
            value = read("".join(rest), where := f"{path}, line {number}")
            if entries.setdefault(name, value) != value:
                raise InputError(f"{where}: {name} has a second, different {what}. Keep one.")
    return entries


def transcripts(path: str, clips: Iterable[ReleasedClip]) -> Listing:
    return Listing.joined(path, ((c.utterance_id, c.text) for c in clips if c.text is not None))


def columns_of(details: Mapping[str, Details]) -> list[str]:
    return sorted({name for own in details.values() for name in own})
