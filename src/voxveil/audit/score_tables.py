"""Every single-clip trial's score. There may be millions, so rows are made only to be written."""

from collections.abc import Iterator
from dataclasses import dataclass

from voxveil.audit.evidence import Evidence
from voxveil.audit.statistics import Floats
from voxveil.schemas.audit_tables import Score


@dataclass(frozen=True)
class ScoreTable:
    judge: str
    condition: str
    cloner: str | None
    scores: Floats  # shaped (attacked parts, speakers)

    def rows(self, evidence: Evidence) -> Iterator[Score]:
        for row, part in enumerate(evidence.attacked_parts):
            error = evidence.clones[self.cloner, self.condition][row].error if self.cloner else None
            test = (self.judge, self.condition, self.cloner, part.clip.utterance_id, part.index)
            for speaker, score in zip(evidence.speaker_ids, self.scores[row].tolist(), strict=True):
                is_own = speaker == part.clip.speaker_id
                yield Score(*test, speaker, is_own, None if error else score, error)
