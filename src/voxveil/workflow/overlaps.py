"""Clips that hold the same stretch of one recording."""

from collections.abc import Iterator, Sequence

from voxveil.audio.sources import Span
from voxveil.schemas.tables import Clip
from voxveil.spools import grouped


def overlapping(manifest: Sequence[Clip]) -> Iterator[str]:
    """The ids of those to drop, since one speaker's speech would ship under two treatments.

    One that is simply listed twice gets one treatment, and does not count. Nor do overlapping
    turns of different speakers.
    """
    if all(clip.source == clip.source_path for clip in manifest):
        return
    usable = (clip for clip in manifest if not clip.reason)
    for _, clips in grouped(usable, lambda clip: (clip.source_path, clip.speaker_id)):
        running: set[Span] = set()
        for clip in sorted(clips, key=lambda clip: clip.span.start):
            span = clip.span
            running = {own for own in running if own.shares_speech(Span(span.start))}
            if any(own != span and own.shares_speech(span) for own in running):
                yield clip.utterance_id
            else:
                running.add(span)
