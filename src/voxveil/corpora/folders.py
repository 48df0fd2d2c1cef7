"""A folder per speaker, holding clips at any depth. CLIP.txt beside a clip is its transcript."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from voxveil.corpora.base import (
    Details,
    Listed,
    Listing,
    Names,
    Pseudonymiser,
    is_audio,
    is_usual_split,
)
from voxveil.corpora.transcript_files import is_transcript_file
from voxveil.corpora.unicode_forms import UnicodeIndex
from voxveil.errors import InputError, some_of
from voxveil.schemas.tables import Clip, ReleasedClip
from voxveil.spools import spool
from voxveil.storage import files_under, is_folder
from voxveil.text_files import text_lines

CONTAINER = None
WORDS = ()

_NOT_A_SPEAKER = re.compile(
    r"(wavs?|flac|mp3)([\d_-].*)?|audio|clips|data|recordings|speakers", re.I
)


def recognises(corpus: Path) -> bool:
    """Not if a subfolder seems to hold many speakers, who would share one perturbation."""
    if not is_folder(corpus):
        return False
    return not any(
        (_NOT_A_SPEAKER.fullmatch(path.name) or is_usual_split(path.name)) and is_folder(path)
        for path in corpus.iterdir()
    )


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    files = spool(files_under(corpus))
    if loose := [name for name in files if is_audio(name) and "/" not in name]:
        raise InputError(
            f"{corpus} holds audio outside any speaker's folder: {some_of(loose)}. "
            "Put each speaker's clips in a subfolder of their own, or give a table of clips."
        )
    transcripts = UnicodeIndex((name[:-4], name) for name in files if name.lower().endswith(".txt"))
    for relative in filter(is_audio, files):
        utterance_id = relative.rpartition(".")[0]
        transcript = transcripts.get(utterance_id)
        clip = Listed(utterance_id, relative.partition("/")[0], str(corpus / relative))
        yield attach_sidecar(clip, corpus / transcript, corpus) if transcript else clip


def attach_sidecar(clip: Listed, sidecar: Path, corpus_directory: Path) -> Listed:
    """Return `clip` with the text of `sidecar`, if that is a regular file of the corpus."""
    if not is_transcript_file(sidecar, corpus_directory, clip.path):
        return replace(clip, has_rejected_transcript=True)
    return replace(clip, text=" ".join(line.strip() for _, line in text_lines(sidecar)))


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    speaker = pseudonym("speaker-%%%%%%%%", clip.speaker_id)
    utterance = pseudonym(f"{speaker}/clip-%%%%%%%%", clip.utterance_id)
    return Names(utterance, speaker, utterance, [])


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> Iterator[Listing]:
    for clip in clips:
        if clip.text is not None:
            yield Listing.joined(f"{clip.path.rpartition('.')[0]}.txt", [[clip.text]])
