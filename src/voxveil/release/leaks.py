"""The last check before publishing: all in a release is allow-listed, or an issued pseudonym."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from voxveil.audio.encoding import is_bare
from voxveil.corpora.base import NO_DETAILS, Cells, Details, Listing, columns_of, is_usual_split
from voxveil.errors import VoxveilError
from voxveil.schemas.tables import ReleasedClip
from voxveil.sheets import plain_name
from voxveil.spools import Index

_SUFFIX = re.compile(r"\.(flac|wav|trans\.txt|txt|tsv|csv|jsonl|ndjson|parquet)$")


class LeakError(VoxveilError):
    """Its message never quotes what leaked."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"The leak check stopped the release: {what}. Nothing was published. This is a fault "
            "in voxveil or in a layout that was added to it; please report it."
        )


def check_audio(data: bytes) -> bytes:
    if not is_bare(data):
        raise LeakError("an audio file carries tags")
    return data


def check_tables(
    clips: Sequence[ReleasedClip],
    listings: Iterable[Listing],
    details: Mapping[str, Details],
    pseudonyms: Iterable[str],
    words: Collection[str],
) -> None:
    """`words` are the layout's own."""
    allowed = _Allowed(clips, details, pseudonyms, words)
    if any(first.path >= second.path for first, second in itertools.pairwise(clips)):
        raise LeakError("the clips are not in the order of their pseudonyms")
    for clip in clips:
        if not all(name in allowed.pseudonyms for name in (clip.utterance_id, clip.speaker_id)):
            raise LeakError("a clip or speaker has an id that is no pseudonym")
        if not all(map(allowed.is_path, (clip.path, *clip.splits))):
            raise LeakError("a clip has a path or a split that is no pseudonym")
    for listing in listings:
        if not allowed.is_path(listing.path):
            raise LeakError("a table or transcript has a name that is no pseudonym")
        allowed.check_listing(listing)


class _Allowed:
    def __init__(
        self,
        clips: Sequence[ReleasedClip],
        details: Mapping[str, Details],
        pseudonyms: Iterable[str],
        words: Collection[str],
    ) -> None:
        self.pseudonyms = Index.of(part for name in pseudonyms for part in {name, *name.split("/")})
        self._words = {"", *words, *columns_of(details)}
        self._clips, self._details = clips, details
        self._languages = {clip.language for clip in clips}
        self._places = Index(
            (name, place)
            for place, clip in enumerate(clips)
            for name in {clip.utterance_id, clip.path, clip.path.rpartition("/")[2]}
        )

    def is_path(self, path: str) -> bool:
        return all(self._is_name(_SUFFIX.sub("", p)) or self._is_name(p) for p in path.split("/"))

    def _is_name(self, name: str) -> bool:
        return (
            name.lower() in self._words
            or name in self.pseudonyms
            or is_usual_split(name)
            or any(name.removesuffix(f"-{tag}") in self._words - {""} for tag in self._languages)
            or all(part in self.pseudonyms for part in name.split("-"))
        )

    def check_listing(self, listing: Listing) -> None:
        path = listing.path
        beside = self._places.get(_SUFFIX.sub("", path))  # a transcript that lies by its clip
        last = 0
        for number, row in enumerate(listing.rows, start=1):
            names = (cell for cell in row if cell and isinstance(cell, str))
            place = next((self._places[name] for name in names if name in self._places), None)
            if not self._is_row(row, beside if place is None else place):
                raise LeakError(f"row {number} of {path} has a field that is not allow-listed")
            if place is not None and place < last:
                raise LeakError(f"the rows of {path} are not in the order of their pseudonyms")
            last = place or last

    def _is_row(self, row: Cells, place: int | None) -> bool:
        """A row that is about no clip is a header, or sums up a speaker."""
        if place is None:
            names = (cell for cell in row if isinstance(cell, str))
            return all(self._is_name(n) or plain_name(n) in self._words - {""} for n in names)
        clip = self._clips[place]
        details = self._details.get(clip.utterance_id, NO_DETAILS)
        own = {
            0,
            "",
            clip.utterance_id,
            clip.speaker_id,
            clip.path,
            clip.duration_s,
            clip.text,
            clip.language,
            *clip.splits,
            *details.values(),
        }
        return all(cell in own or cell in self._places or cell in self.pseudonyms for cell in row)
