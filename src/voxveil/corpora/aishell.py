"""AISHELL-1: wav/SPLIT/SPEAKER/BAC009<SPEAKER>W<NUMBER>.wav, and one transcript file."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from voxveil.corpora.base import (
    Details,
    Listed,
    Listing,
    Names,
    Pseudonymiser,
    is_audio,
    read_transcripts,
    released_splits,
    transcripts,
)
from voxveil.corpora.transcript_files import require_transcript_file
from voxveil.errors import InputError, some_of
from voxveil.schemas.tables import Clip, ReleasedClip
from voxveil.storage import files_under, is_folder

log = logging.getLogger(__name__)

CONTAINER = "wav"
WORDS = {"wav", "transcript", "aishell_transcript_v0.8.txt"}

_TRANSCRIPT = "transcript/aishell_transcript_v0.8.txt"
_ARCHIVE = ".tar.gz"


def recognises(corpus: Path) -> bool:
    return is_folder(corpus / "wav") and is_folder(corpus / "transcript")


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    archives, speakers, audio = [], set(), corpus / "wav"
    first_clip = next((audio / name for name in files_under(audio) if is_audio(name)), None)
    unheard = read_transcripts(
        require_transcript_file(path, corpus, first_clip)
        for path in sorted(corpus.glob("transcript/[!.]*.txt"))
    )
    for relative in files_under(audio):
        *folders, name = relative.split("/")
        if name.endswith(_ARCHIVE):
            archives.append(relative)
        if not is_audio(name):
            continue
        if not folders:
            raise InputError(
                f"{corpus / 'wav' / name} is in no speaker's folder. Move it into one."
            )
        utterance_id = name.rpartition(".")[0]
        speakers.add(folders[-1])
        yield Listed(
            utterance_id,
            speaker_id=folders[-1],
            file=f"{audio}/{relative}",
            text=unheard.pop(utterance_id, None),
            language="zh",
            splits=tuple(folders[-2:-1]),
        )
    _refuse_packed(corpus, archives, speakers - {name[6:11] for name in unheard})
    if unheard:
        log.warning("The transcript has lines with no audio: %s.", some_of(unheard))


def _refuse_packed(corpus: Path, archives: list[str], whole: set[str]) -> None:
    """Each speaker ships as an archive. One that is not wholly unpacked would shrink the corpus."""
    if packed := [name for name in archives if Path(name).name.removesuffix(_ARCHIVE) not in whole]:
        raise InputError(
            f"Still packed, wholly or partly: {some_of(packed)}. Unpack them with:\n"
            f'cd {shlex.quote(str(corpus / "wav"))} && for f in *{_ARCHIVE}; do tar xf "$f"; done'
        )


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    # A pseudonym has no leading zero, and every real AISHELL-1 speaker has.
    speaker = pseudonym("S####", clip.speaker_id)
    utterance = pseudonym(f"BAC009{speaker}W####", clip.utterance_id)
    splits = released_splits(clip, pseudonym)
    return Names(utterance, speaker, "/".join(["wav", *splits, speaker, utterance]), splits)


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> list[Listing]:
    return [transcripts(_TRANSCRIPT, clips)]
