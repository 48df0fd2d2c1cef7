"""One audio file of one speaker. FILE.txt beside it is its transcript."""

from collections.abc import Sequence
from pathlib import Path

from voxveil.corpora import folders
from voxveil.corpora.base import Listed, Names, Pseudonymiser, is_audio
from voxveil.corpora.unicode_forms import PathResolver
from voxveil.schemas.tables import Clip
from voxveil.storage import is_file

CONTAINER = None
WORDS = ()

listings = folders.listings


def recognises(corpus: Path) -> bool:
    return is_file(corpus) and is_audio(corpus.name)


def list_clips(corpus: Path, kept: Sequence[str]) -> list[Listed]:
    clip = Listed(corpus.stem, corpus.stem, str(corpus))
    sidecar = PathResolver().resolve_path(corpus.with_suffix(".txt"))
    return [folders.attach_sidecar(clip, sidecar, corpus.parent) if sidecar.exists() else clip]


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    speaker = pseudonym("speaker-%%%%%%%%", clip.speaker_id)
    utterance = pseudonym("clip-%%%%%%%%", clip.utterance_id)
    return Names(utterance, speaker, utterance, [])
