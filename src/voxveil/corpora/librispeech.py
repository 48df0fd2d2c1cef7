"""LibriSpeech: [SUBSET/]SPEAKER/CHAPTER/SPEAKER-CHAPTER-NUMBER.flac, a transcript per chapter."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path

from voxveil.buckets import is_remote
from voxveil.corpora.base import (
    NO_DETAILS,
    Details,
    Listed,
    Listing,
    Names,
    Pseudonymiser,
    gender_details,
    is_audio,
    read_transcripts,
    released_splits,
    sex_of,
    transcripts,
)
from voxveil.corpora.transcript_files import require_transcript_file
from voxveil.corpora.unicode_forms import normalize_name
from voxveil.errors import InputError
from voxveil.schemas.tables import Clip, ReleasedClip, Sex
from voxveil.spools import grouped
from voxveil.storage import files_under
from voxveil.text_files import text_lines

CONTAINER = "flac"
WORDS = {"speakers.txt", "-", "f", "m"}

_OBJECTS_INSPECTED = 1000
_SPEAKERS = "SPEAKERS.TXT"
_UTTERANCE_ID = re.compile(r"([^-]+)-([^-]+)-[^-]+")


def recognises(corpus: Path) -> bool:
    if is_remote(corpus):  # there a pattern would have every object listed
        first = itertools.islice(files_under(corpus), _OBJECTS_INSPECTED)
        return any(re.fullmatch(r"([^/]+/){2,3}[^/]+-[^/]+\.trans\.txt", name) for name in first)
    return any(any(corpus.glob(f"{depth}/*-*.trans.txt")) for depth in ("*/*", "*/*/*"))


def list_clips(corpus: Path, kept: Sequence[str]) -> Iterator[Listed]:
    sexes = _read_sexes(corpus)
    for folder, paths in grouped(files_under(corpus), lambda path: path.rpartition("/")[0]):
        names = [path.rpartition("/")[2] for path in paths]
        chapter = corpus / folder
        files = [name for name in names if is_audio(name)]
        texts = read_transcripts(
            require_transcript_file(chapter / name, corpus, chapter / files[0] if files else None)
            for name in names
            if name.endswith(".trans.txt")
        )
        present = {normalize_name(name.rpartition(".")[0]) for name in files}
        files += [f"{name}.flac" for name in texts if normalize_name(name) not in present]
        for name in files:
            utterance_id = name.rpartition(".")[0]
            if not (ids := _UTTERANCE_ID.fullmatch(utterance_id)):
                raise InputError(
                    f"In {chapter}, the clip or transcript line {utterance_id!r} is not named "
                    "SPEAKER-CHAPTER-NUMBER. Rename or remove it."
                )
            yield Listed(
                utterance_id,
                speaker_id=ids[1],
                file=str(chapter / name),
                text=texts.get(utterance_id),
                session_id=ids[2],
                sex=sexes.get(ids[1]),
                splits=tuple(folder.split("/")[-3:-2]),
                details=gender_details(sexes.get(ids[1]), kept),
            )


def _read_sexes(corpus: Path) -> dict[str, Sex | None]:
    """SPEAKERS.TXT lies at the root, which is one folder up from a subset."""
    path = next((p for p in (corpus / _SPEAKERS, corpus.parent / _SPEAKERS) if p.exists()), None)
    rows = [line.split("|") for _, line in text_lines(path)] if path else []
    return {row[0].strip(): sex_of(row[1]) for row in rows if len(row) > 1}


def rename(clip: Clip, pseudonym: Pseudonymiser) -> Names:
    # Longer than any LibriVox id, so that no real reader or chapter is named by chance.
    speaker = pseudonym("######", clip.speaker_id)
    chapter = pseudonym("########", f"{clip.speaker_id}-{clip.session_id}")
    utterance = pseudonym(f"{speaker}-{chapter}-####", clip.utterance_id)
    splits = released_splits(clip, pseudonym)
    return Names(utterance, speaker, "/".join([*splits, speaker, chapter, utterance]), splits)


def listings(
    corpus: Path, clips: Sequence[ReleasedClip], details: Mapping[str, Details]
) -> Iterator[Listing]:
    def transcript_of(clip: ReleasedClip) -> str:
        return f"{clip.path.rpartition('-')[0]}.trans.txt"

    def speaker_of(clip: ReleasedClip) -> tuple[str, str, str]:
        sex = details.get(clip.utterance_id, NO_DETAILS).get("gender", "-")[0].upper()
        return clip.speaker_id, sex, "".join(clip.splits)

    for path, own in itertools.groupby(clips, transcript_of):
        yield transcripts(path, own)
    if details or (corpus / _SPEAKERS).exists():
        seconds = grouped(((speaker_of(c), round(c.duration_s)) for c in clips), itemgetter(0))
        rows = ((*who, round(sum(s for _, s in own) / 60, 2), "-") for who, own in seconds)
        withheld = "Names are" if details else "Sex and name are"
        preamble = f"; {withheld} withheld.\n;ID |SEX| SUBSET |MINUTES| NAME\n"
        yield Listing.joined(_SPEAKERS, rows, " | ", preamble)
