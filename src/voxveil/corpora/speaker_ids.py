"""Making one speaker of ids that differ only in their Unicode form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from voxveil.corpora.base import Listed
from voxveil.corpora.unicode_forms import has_other_forms, normalize_name
from voxveil.spools import Index, spool


@dataclass(frozen=True)
class StoredSpeakerIds:
    """The spellings that a work directory depends on. Each is iterated at most once."""

    published: Iterable[tuple[str, str]] = ()  # utterance id and speaker id
    withdrawn: Iterable[str] = ()
    is_frozen: bool = True  # a speaker who was published under two spellings keeps both


def unify_speaker_ids(clips: Sequence[Listed], stored: StoredSpeakerIds) -> Sequence[Listed]:
    """Give each speaker one spelling: the withdrawn one, the published one, or the first."""
    if not any(has_other_forms(clip.speaker_id) for clip in clips):
        return clips
    withdrawn = Index((normalize_name(name), name) for name in stored.withdrawn)
    published = Index(stored.published)
    spellings: Index[str] = Index()
    for speaker_id in published.values():
        spellings.setdefault(normalize_name(speaker_id), speaker_id)

    def respell_clips() -> Iterator[Listed]:
        for clip in clips:
            normalized_id = normalize_name(clip.speaker_id)
            speaker_id = spellings.setdefault(normalized_id, clip.speaker_id)
            published_id = published.get(clip.utterance_id, "")
            if stored.is_frozen and normalize_name(published_id) == normalized_id:
                speaker_id = published_id
            yield replace(clip, speaker_id=withdrawn.get(normalized_id, speaker_id))

    return spool(respell_clips())
