"""What one verifier makes of the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from voxveil.attacks import ATTACKS, CLEAN, NOISE, UNATTACKED
from voxveil.audit import statistics
from voxveil.audit.evidence import Evidence
from voxveil.audit.figures import EVERYONE, Figures, groups
from voxveil.audit.score_tables import ScoreTable
from voxveil.audit.scoring import Scorer
from voxveil.audit.settings import MIN_SPEAKERS, PURIFIERS
from voxveil.audit.statistics import Floats, Labels
from voxveil.models.model import ARCHITECTURES, Calibration, Weights

FALSE_ACCEPTANCE = 0.01
LEAST_CLEAN_ACCEPTANCE = 0.5
ENROLLED_EER = "eer_enrolling_"  # and the number of clips
_CANDIDATES = (2, 5, 10, 20)


@dataclass(frozen=True)
class Standing:
    """Whether a verifier can judge this corpus, and by which thresholds."""

    name: str
    judge: bool  # if not, training saw it
    thresholds: Calibration | None = None
    plain_cosine: Calibration | None = None  # what a stored calibration would take from this corpus
    clean_acceptance: float | None = None
    failed: bool = False

    @property
    def fit(self) -> bool:
        return (self.clean_acceptance or 0) >= LEAST_CLEAN_ACCEPTANCE


def hear_verifier(
    evidence: Evidence, verifier: Weights, figures: Figures
) -> tuple[Standing, list[ScoreTable]]:
    """Adds the verifier's figures, and gives its standing and its single-clip scores."""
    is_judge = verifier in evidence.models.judges
    own = [vector for (name, _), vector in evidence.vectors.items() if name == verifier.name]
    if not own or not np.isfinite(own).all():
        return Standing(verifier.name, is_judge, failed=True), []
    trials = _Trials(evidence, verifier, figures)
    if trials.thresholds is None:
        return Standing(verifier.name, is_judge), []
    for condition in evidence.audio:
        trials.try_released(condition)
    for cloner in evidence.models.cloners:
        trials.try_clones(cloner.name)
    accepted = figures.one("acceptance", CLEAN, judge=verifier.name).value
    plain = trials.calibrate(Scorer()) if trials.enough_speakers else None
    return Standing(verifier.name, is_judge, trials.thresholds, plain, accepted), trials.scores


class _Trials:
    def __init__(self, evidence: Evidence, verifier: Weights, figures: Figures) -> None:
        self.evidence, self.figures, self.name = evidence, figures, verifier.name
        self.speakers = evidence.owners[evidence.is_attacked]
        self.clips = [part.clip for part in evidence.attacked_parts]
        self.clean = evidence.embeddings(self.name, evidence.audio[CLEAN])
        self.enough_speakers = len(evidence.speaker_ids) >= MIN_SPEAKERS
        whitened = self.enough_speakers and ARCHITECTURES[verifier.architecture].needs_back_end
        self.scorer = Scorer(self._voices_in_many_guises() if whitened else None)
        self.thresholds = (
            self.calibrate(self.scorer) if self.enough_speakers else verifier.calibration
        )
        self.scores: list[ScoreTable] = []

    def _voices_in_many_guises(self) -> tuple[Floats, Labels]:
        """Clean, noisy and cloned. Fitted to clean speech alone, a judge is easily misled."""
        evidence = self.evidence
        guises: list[Sequence[str | None]] = [evidence.audio[CLEAN], evidence.audio[NOISE]]
        guises += [
            [c.audio for c in evidence.clones[m.name, CLEAN]] for m in evidence.models.cloners
        ]
        vectors = np.concatenate([evidence.embeddings(self.name, audio) for audio in guises])
        made = ~np.isnan(vectors[:, 0])
        return vectors[made], np.tile(self.speakers, len(guises))[made]

    def calibrate(self, scorer: Scorer) -> Calibration:
        """The paper's threshold is for clip against clip; the gates' for a clip against a voice."""
        speakers, clean = self.speakers, self.clean
        each_pair = np.triu_indices(len(clean), 1)
        pairs = scorer.pairs(clean, speakers, clean, speakers)[each_pair]
        voices = scorer.against_voices(clean, speakers, clean, speakers)
        impostors = voices[speakers[:, None] != np.arange(voices.shape[1])]
        return Calibration(
            eer=statistics.eer_threshold(pairs, (speakers[:, None] == speakers)[each_pair]),
            strict=statistics.false_acceptance_threshold(impostors, FALSE_ACCEPTANCE),
            origin="this corpus",
        )

    def try_released(self, condition: str) -> None:
        evidence, speakers = self.evidence, self.speakers
        single = evidence.embeddings(self.name, evidence.only_attacked(condition))
        pool = evidence.embeddings(self.name, evidence.audio[condition])
        owners = evidence.owners if condition == UNATTACKED else speakers

        scores = self._against_real_voices(single, condition)
        pooled = self.scorer.against_voices(self.clean, speakers, pool, owners)
        for measure, matrix in (("acceptance", scores), ("pooled_acceptance", pooled)):
            accepted = self._accepted(matrix)
            self.figures.add_ratio(measure, condition, self.clips, accepted, judge=self.name)

        if not self.enough_speakers or (condition in ATTACKS and ATTACKS[condition].informed):
            return
        self._add_linking("", condition, "original", scores, speakers)
        self._add_linking("pooled_", condition, "original", pooled, speakers)
        trained = Scorer((pool, owners))
        for attacker, scorer in (("treated", self.scorer), ("trained", trained)):
            matrix = scorer.against_voices(single, speakers, single, speakers)
            self._add_linking("", condition, attacker, matrix, speakers)
            matrix = scorer.against_voices(pool, owners, pool, owners)
            self._add_linking("pooled_", condition, attacker, matrix, owners)
        if evidence.goal == "sanitize":
            self._add_pooling(condition, trained, pool, owners)

    def _add_pooling(self, condition: str, trained: Scorer, pool: Floats, owners: Labels) -> None:
        """The trained attacker with more and more clips, and with many on both sides of a trial."""
        sizes = np.bincount(owners)
        plenty = int(np.sort(sizes)[-MIN_SPEAKERS])

        def eer(tested: int | None, enrolled: int | None, least: int) -> statistics.Estimate:
            """Among the speakers who have at least that many clips."""
            scores, speakers = trained.pool_against_pool(pool, owners, tested, enrolled)
            return self._eer_among(sizes >= least, condition, scores, speakers)

        # Many speakers with two clips must not hide a few whose hundreds link.
        linked = [eer(None, None, least) for least in (0, plenty // 2)]
        estimates = {"linked_eer": min(linked, key=lambda estimate: estimate.value or 0)}
        if condition == UNATTACKED:
            counts = sorted({plenty - 1, *(2**power for power in range((plenty - 1).bit_length()))})
            estimates |= {f"{ENROLLED_EER}{count}": eer(1, count, count + 1) for count in counts}
        for measure, estimate in estimates.items():
            self.figures.add(measure, condition, estimate, judge=self.name, attacker="trained")

    def try_clones(self, cloner: str) -> None:
        """As in the paper, a clip counts only if the clone of its clean form is accepted."""
        assert self.thresholds
        evidence, threshold = self.evidence, self.thresholds.eer
        names = {"judge": self.name, "cloner": cloner}
        for condition in evidence.audio:  # clean comes first
            clones = evidence.clones[cloner, condition]
            vectors = evidence.embeddings(self.name, [clone.audio for clone in clones])
            made = np.array([clone.audio is not None for clone in clones])
            source = evidence.embeddings(self.name, evidence.only_attacked(condition))
            to_source, to_original = (self._clip_by_clip(vectors, v) for v in (source, self.clean))
            scores = self._against_real_voices(vectors, condition, cloner)
            if condition == CLEAN:
                matched, clonable = to_original > threshold, self._accepted(scores)
                self.figures.add_ratio("match_rate", CLEAN, self.clips, matched, made, **names)
                self.figures.add_ratio("clone_acceptance", CLEAN, self.clips, clonable, **names)
                continue
            # A clone that failed scores NaN: it is not rejected, and counts as accepted.
            for measure, outcome, counted in (
                ("spr", to_source <= threshold, matched),
                ("dpr", to_original <= threshold, matched),
                ("clone_acceptance", self._accepted(scores) | ~made, clonable),
            ):
                self.figures.add_ratio(measure, condition, self.clips, outcome, counted, **names)

    def _accepted(self, scores: Floats) -> statistics.Flags:
        assert self.thresholds
        return scores[np.arange(len(scores)), self.speakers] > self.thresholds.strict

    def _clip_by_clip(self, first: Floats, second: Floats) -> Floats:
        return self.scorer.pairs(first, self.speakers, second, self.speakers).diagonal()

    def _against_real_voices(
        self, tests: Floats, condition: str, cloner: str | None = None
    ) -> Floats:
        scores = self.scorer.against_voices(tests, self.speakers, self.clean, self.speakers)
        self.scores.append(ScoreTable(self.name, condition, cloner, scores))
        return scores

    def _add_linking(
        self, prefix: str, condition: str, attacker: str, scores: Floats, speakers: Labels
    ) -> None:
        """How well the attacker tells speakers apart: the EER, and identification among N."""
        names = {"judge": self.name, "attacker": attacker}
        clips = {part.clip.speaker_id: part.clip for part in self.evidence.parts}
        for group, members in groups([clips[name] for name in self.evidence.speaker_ids]).items():
            if members.sum() >= MIN_SPEAKERS and (
                group == EVERYONE or condition in (CLEAN, UNATTACKED)
            ):
                eer = self._eer_among(members, condition, scores, speakers)
                self.figures.add(f"{prefix}eer", condition, eer, group=group, **names)
        if condition == "purifier":  # among all speakers, see _eer_among
            return
        enrolled = scores.shape[1]
        for candidates in sorted({enrolled, *(n for n in _CANDIDATES if n < enrolled)}):
            chances = statistics.identified(scores, speakers, candidates)
            estimate = statistics.ratio(chances, np.ones(len(chances)), speakers)
            self.figures.add(f"{prefix}identification_{candidates}", condition, estimate, **names)

    def _eer_among(
        self, members: statistics.Flags, condition: str, scores: Floats, speakers: Labels
    ) -> statistics.Estimate:
        # Each half of the speakers has its own purifier, whose mark would tell the halves apart.
        # An attacker cannot sort clips by a speaker whom they have yet to find.
        teams = np.flatnonzero(members) % PURIFIERS if condition == "purifier" else None
        rows, renumbered = members[speakers], np.cumsum(members) - 1
        return statistics.equal_error_rate(
            scores[rows][:, members], renumbered[speakers[rows]], teams
        )
