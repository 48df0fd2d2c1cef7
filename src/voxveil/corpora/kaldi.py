"""A Kaldi data directory: wav.scp and utt2spk, and perhaps text, segments and spk2gender."""

import functools
import itertools
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from voxveil.audio.sources import WHOLE, Span
from voxveil.corpora.base import (
    Details,
    Listed,
    Listing,
    Names,
    Pseudonymiser,
    gender_details,
    read_by_id,
    sex_of,
    transcripts,
)
from voxveil.corpora.references import folder_of, located, read_seconds, read_span
from voxveil.corpora.transcript_files import require_transcript_file
from voxveil.corpora.unicode_forms import PathResolver, UnicodeIndex
from voxveil.errors import InputError, some_of
from voxveil.schemas.tables import Clip, ReleasedClip
from voxveil.spools import Index
from voxveil.storage import is_file

CONTAINER = "wav"
WORDS = {"wav", "wav.scp", "text", "utt2spk", "spk2utt", "utt2dur", "spk2gender", "f", "m"}

_FLAC_OPTION = re.compile(r"-[cds]+|--(stdout|decode|silent|totally-silent)")


def recognises(corpus: Path) -> bool:
    return is_file(corpus / "wav.scp")


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    files = read_by_id([corpus / "wav.scp"], _file)
    # Kaldi's paths start from where its scripts are run: two folders up from data/train.
    starts = (corpus, Path.cwd(), corpus.parent, corpus.parent.parent)
    folder = folder_of(files.values(), starts, corpus / "wav.scp")
    speakers = read_by_id([corpus / "utt2spk"], _one_word)
    if (corpus / "text").exists():
        require_transcript_file(corpus / "text", corpus, corpus / "wav.scp")
    texts, genders = (
        read_by_id([path], lambda value, where: value) if path.exists() else Index()
        for path in (corpus / "text", corpus / "spk2gender")
    )
    if (placing := corpus / "segments").exists():
        places = read_by_id([placing], functools.partial(_segment, files))
    else:
        placing, places = corpus / "wav.scp", UnicodeIndex((name, (name, WHOLE)) for name in files)
    if unowned := some_of(name for name in places if name not in speakers):
        raise InputError(f"{corpus / 'utt2spk'} has no line for {unowned}.")
    for listed in (speakers, texts):
        if unplaced := some_of(name for name in listed if name not in places):
            raise InputError(
                f"{placing} has no line for {unplaced}, which utt2spk or text lists. Add or "
                "remove them."
            )
    resolver = PathResolver()
    for name, (recording, span) in places.items():
        sex = sex_of(genders.get(speakers[name], ""))
        yield Listed(
            name,
            speakers[name],
            str(resolver.resolve_path(located(folder, files[recording]))),
            texts.get(name),
            sex=sex,
            span=span,
            details=gender_details(sex, kept),
        )


def _one_word(value: str, where: str) -> str:
    if len(value.split()) != 1:
        raise InputError(f"{where}: give an utterance's id, white space, and its speaker's id.")
    return value


def _file(value: str, where: str) -> str:
    if not value:
        raise InputError(f"{where}: give an id, white space, and the path of its audio.")
    if not value.endswith("|"):
        return value
    try:
        program, *words = shlex.split(value[:-1])
    except ValueError:
        program, words = "", []
    paths = [word for word in words if not _FLAC_OPTION.fullmatch(word)]
    if program.rpartition("/")[2] != "flac" or len(paths) != 1 or re.search(r"[|;`$]|^-", paths[0]):
        raise InputError(
            f"{where}: voxveil runs no command, and understands only `flac -c -d -s FILE |`. "
            "Give the file's path instead: it decodes all usual audio formats."
        )
    return paths[0]


def _segment(files: Mapping[str, str], value: str, where: str) -> tuple[str, Span]:
    if len(fields := value.split()) not in (3, 4):
        raise InputError(f"{where}: give an utterance's id, its recording's, a start and an end.")
    if fields[0] not in files:
        raise InputError(f"{where}: wav.scp has no line for the recording {fields[0]}.")
    start, end = (read_seconds(field, where) for field in fields[1:3])
    return fields[0], read_span(start, end, "".join(fields[3:]), where)


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    # Kaldi needs utterances to sort as their speakers do.
    speaker = pseudonym("s%%%%%%%%%%", clip.speaker_id)
    utterance = pseudonym(f"{speaker}-%%%%%%%%", clip.utterance_id)
    return Names(utterance, speaker, f"wav/{speaker}/{utterance}", [])


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> Iterator[Listing]:
    """Each clip is a recording of its own, so nothing shows where it lay in the original."""

    def speakers() -> Iterator[list[str]]:
        for speaker, own in itertools.groupby(clips, lambda clip: clip.speaker_id):
            yield [speaker, *(clip.utterance_id for clip in own)]

    yield Listing.joined("wav.scp", ((clip.utterance_id, clip.path) for clip in clips))
    yield Listing.joined("utt2spk", ((clip.utterance_id, clip.speaker_id) for clip in clips))
    yield Listing.joined("utt2dur", ((clip.utterance_id, clip.duration_s) for clip in clips))
    yield Listing.joined("spk2utt", speakers())
    if any(clip.text is not None for clip in clips):
        yield transcripts("text", clips)
    if details:
        rows = ((own[0], details[own[1]]["gender"][0]) for own in speakers() if own[1] in details)
        yield Listing.joined("spk2gender", rows)
