"""All that a release holds: reading it back, and checking and publishing it."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from voxveil.buckets import is_remote
from voxveil.corpora import LAYOUTS
from voxveil.corpora.base import Details
from voxveil.errors import VoxveilError
from voxveil.progress import progress_bar
from voxveil.release import leaks
from voxveil.release.card import card_files
from voxveil.release.description import Description
from voxveil.release.destination import MANIFEST_FILE
from voxveil.release.publish import Audio, Text, publish
from voxveil.release.upload import upload
from voxveil.schemas.tables import RELEASE_MANIFEST, ReleasedClip
from voxveil.spools import Index

STAGE = "publish"


class DamagedAudioError(VoxveilError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The file {path} is missing or was damaged. Run the job again to remake it."
        )
        self.path = path


@dataclass(frozen=True)
class Release:
    description: Description
    clips: Sequence[ReleasedClip]  # in the order of their paths
    details: Mapping[str, Details]  # by released utterance id

    @classmethod
    def read(cls, out: Path, fields: Mapping[str, Any]) -> Self:
        """`fields` are those of its release.json."""
        description = Description.parse(fields)
        clips = RELEASE_MANIFEST.read_files([out / MANIFEST_FILE], STAGE)
        details: Index[Details] = Index()
        if clips and (kept := description.kept_columns):
            ids = Index((str(out / clip.path), clip.utterance_id) for clip in clips)
            listed = LAYOUTS[description.layout].list_clips(out, kept)
            own = (clip for clip in listed if clip.file in ids)
            details.update((ids[clip.file], clip.details) for clip in own if clip.details)
        return cls(description, clips, details)

    def publish(
        self,
        out: Path,
        shaped_like: Path,
        pseudonyms: Iterable[str],
        copies: Callable[[ReleasedClip], Sequence[Path]],
        confirm_held: Callable[[], None],
    ) -> None:
        """`copies` gives the files that may hold a clip's audio; the first sound one is taken."""
        layout = LAYOUTS[self.description.layout]
        listings = functools.partial(layout.listings, shaped_like, self.clips, self.details)
        leaks.check_tables(self.clips, listings(), self.details, pseudonyms, layout.WORDS)

        def texts() -> Iterator[Text]:
            yield MANIFEST_FILE, lambda file: RELEASE_MANIFEST.dump(file, self.clips, STAGE)
            for name, data in card_files(self.description).items():
                yield name, functools.partial(_write, data)
            for listing in listings():
                yield listing.path, functools.partial(listing.render, listing.rows)

        def audio(advance: Callable[[int], object] = int) -> Iterator[Audio]:
            for clip in self.clips:
                yield Audio(clip.path, clip.sha256, functools.partial(_read, clip, copies(clip)))
                advance(1)

        with progress_bar(STAGE, len(self.clips), "clips") as bar:
            if is_remote(out):
                upload(out, texts(), audio, bar.update, confirm_held)
            else:
                publish(out, texts(), audio(bar.update), self.description.key_id)


def _write(data: bytes, file: IO[bytes]) -> None:
    file.write(data)


def _read(clip: ReleasedClip, paths: Sequence[Path]) -> bytes:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            if hashlib.sha256(data := path.read_bytes()).hexdigest() == clip.sha256:
                return leaks.check_audio(data)
    raise DamagedAudioError(paths[0])
