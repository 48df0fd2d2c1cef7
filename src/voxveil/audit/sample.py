"""Which speakers and clips an audit looks at. The key chooses, so nobody can prepare for it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from voxveil.audit.settings import AuditSettings
from voxveil.audit.signals import PASSAGE_SECONDS
from voxveil.keys import Key
from voxveil.schemas.tables import Clip
from voxveil.spools import Index


@dataclass(frozen=True)
class Part:
    """One of the equal parts of a clip; most clips are one part."""

    clip: Clip
    index: int
    of: int
    attacked: bool  # if not, it only adds to what the attacker pools


def choose_speakers(clips: Sequence[Clip], count: int, key: Key) -> set[str]:
    """Each language and sex in its proportion, and none left out while there is room."""
    strata = defaultdict(list)
    for speaker, stratum in Index((c.speaker_id, (c.language, c.sex)) for c in clips).items():
        strata[stratum].append(speaker)
    turns = []
    for speakers in strata.values():
        drawn = sorted((key.derive("audit speaker", speaker), speaker) for speaker in speakers)
        turns += [(rank / len(drawn), *draw) for rank, draw in enumerate(drawn)]
    return {speaker for *_, speaker in sorted(turns)[:count]}


def choose_parts(clips: Sequence[Clip], settings: AuditSettings, key: Key) -> list[Part]:
    """Speaker by speaker. Each has at least two parts, so that one can be tried against another."""
    by_speaker = defaultdict(list)
    for clip in clips:
        by_speaker[clip.speaker_id].append(clip)
    most = max(settings.pooled_clips, settings.audit_clips)
    chosen = []
    for _, own in sorted(by_speaker.items()):
        own = sorted(own, key=lambda clip: key.derive("audit clip", clip.utterance_id))[:most]
        parts = []
        for order, clip in enumerate(own):
            passages = int((clip.duration_s or 0) // PASSAGE_SECONDS)
            count = max(2 if len(own) == 1 else 1, min(passages, most // len(own)))
            parts += [(index, order, clip, count) for index in range(count)]
        parts.sort(key=lambda part: part[:2])  # other clips come before more of the same clip
        chosen += [
            Part(clip, index, count, attacked=rank < settings.audit_clips)
            for rank, (index, _, clip, count) in enumerate(parts)
        ]
    return chosen
