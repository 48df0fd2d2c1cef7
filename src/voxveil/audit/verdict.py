"""From evidence to a verdict."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from voxveil.audit import wording
from voxveil.audit.evidence import Evidence
from voxveil.audit.figures import Figures
from voxveil.audit.gates import Gate, apply_gates, is_informative
from voxveil.audit.privacy import Standing, hear_verifier
from voxveil.audit.score_tables import ScoreTable
from voxveil.audit.settings import MIN_SPEAKERS, MOST_POOLED_CLIPS, Gates
from voxveil.audit.transcripts import counts_characters
from voxveil.audit.usefulness import add_usefulness
from voxveil.models.model import ARCHITECTURES

FORMAT = 1


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    figures: Figures
    scores: list[ScoreTable]
    standings: list[Standing]
    gates: list[Gate]

    @property
    def failed(self) -> list[Gate]:
        return [gate for gate in self.gates if not gate.passed]

    @property
    def passed(self) -> bool:
        return not self.failed

    def summary(self) -> dict[str, Any]:
        """Aggregates only, so a release may carry it."""
        evidence, models = self.evidence, self.evidence.models
        roles = dataclasses.fields(models)
        used = {role.name: getattr(models, role.name) for role in roles}
        return {
            "format": FORMAT,
            "goal": evidence.goal,
            "passed": self.passed,
            "failed_gates": [dataclasses.asdict(gate) for gate in self.failed],
            "headline": [
                {"passed": gate.passed, "text": wording.describe(gate)}
                for gate in wording.least_favourable(self.gates)
            ],
            "advice": wording.advice(self.failed),
            "notes": self.notes(),
            "sample": {
                "speakers": len(evidence.speaker_ids),
                "of_speakers": evidence.speakers_found,
                "attacked_clips": len(evidence.attacked_parts),
                "pooled_clips": len(evidence.parts),
                "checked_clips": evidence.clips_checked,
            },
            "fit_judges": [s.name for s in self.standings if s.judge and s.fit],
            "limits": evidence.settings.gates.model_dump(),
            "models": {
                role: [m.identity for m in (chosen if isinstance(chosen, tuple) else [chosen])]
                for role, chosen in used.items()
            },
        }

    def notes(self) -> list[str]:
        """What a reader must know to weigh the figures."""
        evidence, notes = self.evidence, []
        if evidence.settings.gates != Gates():
            notes.append("The gates are not the default ones.")
        if evidence.linked and evidence.settings.pooled_clips < MOST_POOLED_CLIPS:
            notes.append(
                f"Labels link all of a speaker's clips, but only {evidence.settings.pooled_clips} "
                "of each were pooled."
            )
        if evidence.redrawn_count:
            notes.append(
                f"{evidence.redrawn_count} of the {len(evidence.parts)} passages in trials share a "
                "pseudo-voice in the release, so each was synthesized again in one of its own."
            )
        if len(evidence.speaker_ids) < MIN_SPEAKERS:
            notes.append(
                f"Under {MIN_SPEAKERS} speakers an EER means nothing, so none is given, and the "
                "thresholds come from a stored calibration, not from this corpus."
            )
        judges = [standing for standing in self.standings if standing.judge]
        for standing in judges:
            if not standing.fit:
                notes.append(f"No gate rests on the judge {standing.name}: {_why_unfit(standing)}.")
        for cloner in evidence.models.cloners:
            if cloner.name == "stand-in":
                notes.append("The stand-in cloner is far weaker than a real zero-shot cloner.")
            blind = [
                s.name
                for s in judges
                if s.fit and not is_informative(self.figures, s.name, cloner.name)
            ]
            if blind:
                notes.append(
                    f"The cloner {cloner.name} is uninformative with {', '.join(blind)}: most of "
                    "its clones of clean speech are rejected, so gates rest on the released speech."
                )
        if all(ARCHITECTURES[j.architecture].needs_back_end for j in evidence.models.judges):
            notes.append(
                "The judges are the compact ones, which are for trying voxveil out: noise alone "
                "can mislead them, where a trained verifier would still know the speaker."
            )
        if any(counts_characters(part.clip.language) for part in evidence.parts):
            notes.append("In a script without spaces, each character counts as a word.")
        return notes


def _why_unfit(standing: Standing) -> str:
    if standing.failed:
        return "it gave embeddings that are not numbers"
    if standing.thresholds is None:
        return "it has no stored calibration"
    return f"it accepts only {standing.clean_acceptance:.0%} of clean clips as their own speaker"


def reach_verdict(evidence: Evidence) -> Verdict:
    figures, standings, scores = Figures(), [], []
    for verifier in evidence.models.verifiers:
        standing, its_scores = hear_verifier(evidence, verifier, figures)
        standings.append(standing)
        scores += its_scores
    clips = [part.clip for part in evidence.attacked_parts]
    for (cloner, condition), clones in evidence.clones.items():
        failed = [clone.audio is None for clone in clones]
        figures.add_ratio("cloner_errors", condition, clips, failed, cloner=cloner)
    add_usefulness(evidence, figures)
    return Verdict(evidence, figures, scores, standings, apply_gates(evidence, figures, standings))
