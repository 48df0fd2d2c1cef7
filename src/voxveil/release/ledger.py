"""The private account of every clip found, and the public rows of those that ship."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from voxveil.corpora.base import Names
from voxveil.errors import InputError, VoxveilError, some_of
from voxveil.schemas.tables import Clip, LedgerEntry, ReleasedClip, StagedClip


@dataclass(frozen=True)
class Dropped:
    """Why each clip was left out, by utterance id, and the share of `found` that may be."""

    reasons: dict[str, str]
    found: int
    limit: float
    withdrawn: set[str] = field(default_factory=set)

    def add(
        self, reasons: Mapping[str, str], stage: str, error: type[VoxveilError] = InputError
    ) -> None:
        """Raises `error` once too many are gone."""
        self.reasons.update(reasons)
        offered = self.found - len(self.withdrawn)
        if not offered:
            raise InputError("Every clip has been withdrawn, so there is nothing to treat.")
        if len(self.reasons) == offered:
            raise error(f"Stage {stage}: no usable clip is left. {self._examples()}")
        if len(self.reasons) / offered > self.limit:
            raise error(
                f"Stage {stage}: {len(self.reasons)} of {offered} clips would be dropped, more "
                f"than --max-dropped {self.limit:g} allows. {self._examples()}\n"
                "Mend or remove them, or raise --max-dropped. Nothing was published."
            )

    def spares(self, utterance_id: str) -> bool:
        return utterance_id not in self.reasons and utterance_id not in self.withdrawn

    def _examples(self) -> str:
        return some_of(f"{name} ({reason})" for name, reason in self.reasons.items()) + "."

    def tally(self) -> dict[str, int]:
        return dict(Counter(self.reasons.values()).most_common())


def withdrawn_entry(utterance_id: str, speaker_id: str, source_path: str) -> LedgerEntry:
    return LedgerEntry(utterance_id, speaker_id, source_path, "withdrawn", None, None, None, None)


def draw_up(
    clip: Clip, audio: StagedClip | None, dropped: Dropped, names: Names | None, text: str | None
) -> tuple[LedgerEntry, ReleasedClip | None]:
    """Its entry, and its public row if it ships."""
    source = (clip.utterance_id, clip.speaker_id, clip.source_path)
    if clip.utterance_id in dropped.withdrawn:
        return withdrawn_entry(*source), None
    if reason := dropped.reasons.get(clip.utterance_id):
        return LedgerEntry(*source, "dropped", reason, None, None, None), None
    if not names or not audio or audio.duration_s is None or audio.sha256 is None:
        raise VoxveilError(f"Stage publish: {clip.utterance_id} is neither staged nor dropped.")
    path = f"{names.stem}.{audio.staged_path.rpartition('.')[2]}"
    return LedgerEntry(*source, "released", None, path, text, audio.staged_path), ReleasedClip(
        utterance_id=names.utterance_id,
        speaker_id=names.speaker_id,
        path=path,
        text=text,
        language=clip.language,
        splits=names.splits,
        duration_s=audio.duration_s,
        sha256=audio.sha256,
    )
