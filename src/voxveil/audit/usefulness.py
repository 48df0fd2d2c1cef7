"""How useful the released speech still is, beside the clean speech and the noise control."""

import numpy as np

from voxveil.attacks import CLEAN, UNATTACKED
from voxveil.audit.evidence import Evidence
from voxveil.audit.figures import Figures
from voxveil.audit.statistics import Estimate
from voxveil.audit.transcripts import character_errors, word_errors


def add_usefulness(evidence: Evidence, figures: Figures) -> None:
    by_id = {part.clip.utterance_id: part.clip for part in evidence.parts}
    heard_clean = {row.utterance_id: row.heard for row in evidence.utility if row.attack == CLEAN}
    recogniser = evidence.models.recogniser.name
    for condition in dict.fromkeys(row.attack for row in evidence.utility):
        rows = [row for row in evidence.utility if row.attack == condition]
        clips = [by_id[row.utterance_id] for row in rows]
        for measure in ("stoi", "snr", "mos"):
            values = np.array([getattr(row, measure) for row in rows], float)
            figures.add_ratio(measure, condition, clips, values, ~np.isnan(values))
        if any(row.heard is None for row in rows):
            continue
        pairs = [(row.text, row.heard) for row in rows]
        comparisons = [("wer", word_errors, pairs), ("cer", character_errors, pairs)]
        if condition != CLEAN:
            drifts = [
                (heard_clean[row.utterance_id], evidence.restored.get(row.utterance_id, row.heard))
                for row in rows
            ]
            comparisons.append(("word_drift", word_errors, drifts))
        for measure, count, texts in comparisons:
            edits = [
                count(reference or "", heard or "", row.language)
                for (reference, heard), row in zip(texts, rows, strict=True)
            ]
            figures.add_ratio(measure, condition, clips, *np.array(edits).T, judge=recogniser)
    if correlations := evidence.pitch_correlations:
        values, clips = (
            np.array(list(correlations.values()), float),
            [by_id[i] for i in correlations],
        )
        figures.add_ratio("pitch_correlation", UNATTACKED, clips, values, ~np.isnan(values))
    figures.add("real_time_coefficient", UNATTACKED, Estimate(evidence.real_time_coefficient))
