"""Taking from clips whatever label would tie one speaker's together."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from voxveil.schemas.tables import Clip
from voxveil.spools import spool

log = logging.getLogger(__name__)

Splits = tuple[str, ...]

UNLINKED = "unlinked "  # before a clip's id, it stands for a speaker of that clip alone

_UNCHECKED = {"invalidated", "other"}  # Common Voice's, whose clips must not pass for good ones


def unlinked(clips: Sequence[Clip]) -> Iterator[Clip]:
    """Each clip as a speaker and a session of its own, under names that no other release uses."""
    moves = _moves(clips)
    return (
        replace(
            clip,
            utterance_id=UNLINKED + clip.utterance_id,
            speaker_id=UNLINKED + clip.utterance_id,
            session_id=None,
            splits=list(moves.get(tuple(clip.splits), clip.splits)),
        )
        for clip in clips
    )


def find_linkable_clips(clips: Sequence[Clip]) -> list[str]:
    """Return the utterance ids to drop so that no speaker has most of the unchecked clips.

    Unchecked splits cannot join checked ones, so they would link that speaker's clips.
    """
    unchecked = spool(clip for clip in clips if not _UNCHECKED.isdisjoint(clip.splits))
    if len(unchecked) in (0, len(clips)):  # with no other split, the split tells nothing
        return []
    counts = Counter(clip.speaker_id for clip in unchecked)
    ((speaker_id, count),) = counts.most_common(1)
    retained_count = max(1, counts.total() - count)
    return sorted(c.utterance_id for c in unchecked if c.speaker_id == speaker_id)[retained_count:]


def _moves(clips: Sequence[Clip]) -> dict[Splits, Splits]:
    """Clips whose splits are mostly one speaker's join the nearest larger crowd."""
    crowds: dict[Splits, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        crowds[tuple(clip.splits)][clip.speaker_id] += 1
    telling = {s for s, crowd in crowds.items() if max(crowd.values()) > max(1, crowd.total() / 2)}
    moves = {}
    for splits in sorted(telling):
        checked = _UNCHECKED.isdisjoint(splits)
        alike = [other for other in sorted(crowds) if _UNCHECKED.isdisjoint(other) == checked]
        if safe := [other for other in alike if other not in telling]:
            target = max(safe, key=lambda other: (len({*other} & {*splits}), crowds[other].total()))
        else:
            target = max(alike, key=lambda other: crowds[other].total())
        if target == splits and checked and len(crowds) > 1:
            log.warning(
                "The %d clips of one split are mostly one speaker's, and have no other to join. "
                "That split ties them together.",
                crowds[splits].total(),
            )
        if target != splits:
            moves[splits] = target
            log.warning(
                "The %d clips of one split are mostly one speaker's, so they are released in "
                "another. --keep-speakers keeps the splits.",
                crowds[splits].total(),
            )
    return moves
